#!/usr/bin/env bash
# Installs the model servers that test/real/servers.test.ts runs against. Safe to run again.
set -euo pipefail

tools="${CROSSHARNESS_TOOLS:-$HOME/.cache/crossharness-tools}"

# One environment each: ollama crashes on loading a model if it finds llama.cpp's libraries beside its own.
install() {
  local prefix="$tools/$1" spec="$2"
  [[ "$(cat "$prefix/.installed" 2>/dev/null)" == "$spec" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "install-servers: micromamba is not on the PATH" >&2
    exit 1
  fi
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$spec"
  echo "$spec" >"$prefix/.installed"
}

mkdir -p "$tools"
install ollama "ollama=0.24.0=cpu*"
install llama.cpp "llama.cpp=9222=cpu*"
