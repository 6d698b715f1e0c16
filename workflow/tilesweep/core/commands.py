"""Running another program, and logging its output."""

import logging
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

command_log = logging.getLogger(__name__)
"""At the level DEBUG, it has each command that was run, with its output."""


def capture(
    command: Sequence[str], limit_s: float, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a command, and return its output and exit status.

    Raises OSError or subprocess.TimeoutExpired, and nothing for an exit status.
    """
    return run_logged(command, limit_s, environment, subprocess.PIPE)


def run_logged(
    command: Sequence[str | Path],
    limit_s: float,
    environment: Mapping[str, str] | None,
    stderr: int,
) -> subprocess.CompletedProcess[str]:
    """Run a command as `capture` does, with its errors going to `stderr`, and log it."""
    line = shlex.join(map(str, command))
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            errors="replace",
            env=environment,
            timeout=limit_s,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        command_log.debug("$ %s\n[%s]", line, error)
        raise
    output = done.stdout + (done.stderr or "")
    command_log.debug("$ %s\n%s[exit status %d]", line, output, done.returncode)
    return done
