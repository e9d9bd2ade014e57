/**
 * The first process of every sandbox, on every back end. It runs commands for the host, kills them, and holds the
 * memory limit. When its stdin closes, for whatever reason, it kills everything and ends.
 *
 * It is Perl because every Debian and Ubuntu image has `perl-base`, and it uses no module beyond that package. It
 * cannot be signalled from inside, as process 1, nor traced, as it is not dumpable.
 *
 * Both ways, a frame is one letter, a 32-bit length and a payload. Fields in a payload end with NUL.
 *
 * | From the host | |
 * | `i` | more of the next command's stdin |
 * | `r` | run: merge flag, folder, another folder if that is gone, user, number of variables, the variables, the program and its arguments |
 * | `s` | stop the running command, and all that it started |
 * | `k` | kill every process |
 * | `c` | count the processes, and the files in shared memory |
 *
 * | To the host | |
 * | `1`, `2` | output |
 * | `m` | a process was killed for memory |
 * | `x` | the answer to `r` (its exit code), `k` or `c`. The first comes unasked, with the working folder |
 */
import { GUARD, type Guard } from "./guard.ts"

const SUPERVISOR = String.raw`
use strict;
use POSIX ();
my ($most_kb, $most_processes) = @ARGV;
my ($keeper, $status, $ended, $stdin, $watched, %pipes) = (0, 0, undef, "", 0);
my $page_kb = POSIX::sysconf(POSIX::_SC_PAGESIZE()) / 1024;
my $prctl = { x86_64 => 157, aarch64 => 167 }->{ (POSIX::uname())[4] } or die "this processor is not supported\n";

sub adopt_orphans { syscall($prctl, 36, 1, 0, 0, 0) }
sub slurp { open(my $file, "<", $_[0]) or return ""; local $/; return <$file> // "" }
sub exit_code { $_[0] & 127 ? 128 + ($_[0] & 127) : $_[0] >> 8 }
sub quit { kill_below($$); POSIX::_exit(0) }

sub write_all {
  my ($file, $at) = ($_[0], 0);
  while ($at < length $_[1]) { $at += syswrite($file, $_[1], 65536, $at) // return 0 }
  return 1;
}
sub tell_host { write_all(\*STDOUT, pack("a N/a*", @_)) or quit() }
sub read_host {
  my $data = "";
  sysread(STDIN, $data, $_[0] - length $data, length $data) or quit() while length $data < $_[0];
  return $data;
}

# The living descendants of a process, each with its resident kilobytes.
sub below {
  my (%children, %size, %found);
  opendir(my $proc, "/proc") or die "/proc: $!\n";
  for my $pid (grep { /^\d+$/ } readdir $proc) {
    my ($rest) = slurp("/proc/$pid/stat") =~ /.*\) (.*)/s or next;
    my @field = split " ", $rest;
    push @{ $children{ $field[1] } }, $pid;
    $size{$pid} = $field[21] * $page_kb if $field[0] ne "Z" or $field[17] > 1;
  }
  my @queue = @_;
  while (@queue) {
    for my $pid (@{ delete $children{ shift @queue } // [] }) {
      push @queue, $pid;
      $found{$pid} = $size{$pid} if exists $size{$pid};
    }
  }
  return \%found;
}

# All are stopped first, or a shell whose child died before it would go on to its next line.
sub kill_below {
  kill "KILL", -1 if $_[0] == 1;
  for (1 .. 500) {
    my @pids = keys %{ below($_[0]) } or return;
    kill $_, @pids for "STOP", "KILL";
    select(undef, undef, undef, 0.01);
  }
}

sub shared_files { $$ == 1 && opendir(my $shm, "/dev/shm") or return 0; return scalar grep { !/^\.\.?$/ } readdir $shm }
sub sum { my $sum = 0; $sum += $_ for @_; return $sum }

# Resident sizes count shared and file pages many times over, so they only say when to look closer.
sub watch {
  my $size = below($$);
  return kill_below($$) if keys %$size > $most_processes;
  return if sum(values %$size) <= $most_kb;
  for my $pid (keys %$size) {
    my @own = slurp("/proc/$pid/smaps_rollup") =~ /^Pss_(?:Anon|Shmem): +(\d+)/mg;
    $size->{$pid} = sum(@own) if @own;
  }
  return if sum(values %$size) <= $most_kb;
  kill "KILL", (sort { $size->{$b} <=> $size->{$a} } keys %$size)[0];
  tell_host("m", "");
}

# Reads "user" or "user:group", by name or number, as Docker does.
sub switch_user {
  my ($user, $group) = split /:/, $_[0];
  my ($name, undef, $uid, $gid, undef, undef, undef, $home) = $user =~ /^\d+$/ ? getpwuid($user) : getpwnam($user);
  ($uid, $gid, $home) = ($user, 0, "/") if !defined $uid and $user =~ /^\d+$/;
  my @others;
  if (length $group) { $gid = $group =~ /^\d+$/ ? $group : getgrnam($group) }
  elsif (defined $name) { while (my @entry = getgrent) { push @others, $entry[2] if grep { $_ eq $name } split " ", $entry[3] } }
  return 0 if !defined $uid or !defined $gid;
  $ENV{HOME} = $home if ($ENV{HOME} // "/root") eq "/root";
  $) = "$gid $gid @others";
  return POSIX::setgid($gid) && POSIX::setuid($uid);
}

sub become {
  my ($folder, $spare, $user, $count, @rest) = @_;
  POSIX::setsid();
  if (length $user and !switch_user($user)) { print STDERR "the image has no user $user\n"; POSIX::_exit(127) }
  for (splice @rest, 0, $count) { my ($name, $value) = split /=/, $_, 2; $ENV{$name} = $value }
  if (!chdir $folder) { print STDERR "$folder: $!\n"; length $spare and chdir $spare or POSIX::_exit(127) }
  exec { $rest[0] } @rest or print STDERR "$rest[0]: $!\n";
  POSIX::_exit(127);
}

# A keeper stands above each command and adopts its orphans, so that even a daemon can be traced to its command.
sub keep {
  adopt_orphans();
  pipe(my $read, my $write) or POSIX::_exit(127);
  POSIX::dup2(fileno $read, 0);
  # Or else no other user could open /dev/stdout and the like.
  chmod 0666, $read, \*STDOUT, \*STDERR;
  close $read;
  my $command = fork // POSIX::_exit(127);
  become(@_) if !$command;
  POSIX::close(0);
  my $feeder = length $stdin ? fork // POSIX::_exit(127) : undef;
  if (defined $feeder and !$feeder) { write_all($write, $stdin); POSIX::_exit(0) }
  close $write;
  while ((my $pid = wait) != $command) { undef $feeder if $pid == $feeder }
  my $code = exit_code($?);
  if ($feeder) { kill "KILL", $feeder; waitpid $feeder, 0 }
  POSIX::_exit($code);
}

sub run {
  my ($merge, @command) = $_[0] =~ /([^\0]*)\0/g;
  pipe(my $out, my $out_end) and pipe(my $err, my $err_end) and pipe($ended, my $alive) or die "pipe: $!\n";
  $keeper = fork // die "fork: $!\n";
  if (!$keeper) {
    POSIX::dup2(fileno $out_end, 1);
    POSIX::dup2(fileno($merge ? $out_end : $err_end), 2);
    keep(@command);
  }
  @pipes{ fileno $out, fileno $err } = ([$out, "1"], [$err, "2"]);
  undef $stdin;
  $stdin = "";
}

# What a background process writes after its command has ended is read and dropped, so that it never blocks.
sub relay {
  my ($file, $stream) = @{ $pipes{ $_[0] } };
  return delete $pipes{ $_[0] } if !sysread($file, my $data, 1 << 20);
  tell_host($stream, $data) if $stream;
}

sub readable {
  my ($seconds, @numbers) = @_;
  my $bits = "";
  vec($bits, $_, 1) = 1 for @numbers;
  return select($bits, undef, undef, $seconds) > 0 ? grep { vec($bits, $_, 1) } @numbers : ();
}

sub finish {
  $status = $? if waitpid($keeper, 0) > 0;
  relay($_) for readable(0, keys %pipes);
  $_->[1] = "" for values %pipes;
  ($keeper, $ended) = (0, undef);
  tell_host("x", exit_code($status));
}

sub obey {
  my ($kind, $length) = unpack "a N", read_host(5);
  my $payload = read_host($length);
  if ($kind eq "i") { $stdin .= $payload }
  elsif ($kind eq "r") { run($payload) }
  elsif ($kind eq "s") { if ($keeper) { kill "STOP", $keeper; kill_below($keeper); kill "KILL", $keeper } }
  elsif ($kind eq "k") { kill_below($$); tell_host("x", scalar keys %{ below($$) }) }
  else { tell_host("x", keys(%{ below($$) }) + shared_files()) }
}

$0 = "init";
$SIG{PIPE} = sub { };
if (open my $score, ">", "/proc/self/oom_score_adj") { print $score 1000 }
syscall($prctl, 4, 0, 0, 0, 0);
adopt_orphans();
umask 022;
tell_host("x", POSIX::getcwd());
while (1) {
  my %ready = map { $_ => 1 } readable(0.2, 0, keys %pipes, $keeper ? fileno $ended : ());
  relay($_) for grep { $ready{$_} } keys %pipes;
  if ($keeper and $ready{ fileno $ended }) { finish() } elsif ($ready{0}) { obey() }
  while ((my $pid = waitpid(-1, POSIX::WNOHANG())) > 0) { $status = $? if $pid == $keeper }
  my $now = (POSIX::times())[0];
  if (abs($now - $watched) >= 20) { watch(); $watched = $now }
}
`

export const MOST_PROCESSES = 2048

/** The arguments of `perl` that start the supervisor. */
export function supervisorArguments(memoryMb: number, guard: Guard | null = null): ReadonlyArray<string> {
  const limits = [String(Math.ceil(memoryMb * 1024)), String(MOST_PROCESSES)]
  if (guard === null) return ["-e", SUPERVISOR, ...limits]
  return ["-e", GUARD + SUPERVISOR, ...limits, guard.hostsNetwork, guard.closed.join(" "), guard.open.join(" ")]
}
