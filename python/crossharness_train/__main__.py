"""Runs one stage. `accelerate launch` starts this once for each process, with the path of a job file."""

import json
import os
import sys
from pathlib import Path

from .job import Job
from .link import Link


def main() -> None:
    job: Job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    link = Link.from_environment() if os.environ.get("RANK", "0") == "0" else None
    if link is not None:
        link.exit_with_caller()
    try:
        # Importing these takes many seconds, during which the caller may die.
        from . import grpo, sft

        (sft.run if job["stage"] == "sft" else grpo.run)(job, link)
    except Exception as error:
        if link is not None:
            link.post("failure", {"message": f"{type(error).__name__}: {error}"})
        raise


if __name__ == "__main__":
    main()
