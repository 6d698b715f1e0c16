"""Running another program, and logging its output."""

import contextlib
import logging
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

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
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            errors="replace",
            env=environment,
        ) as process:
            try:
                out, err = process.communicate(timeout=limit_s)
            finally:
                if process.returncode is None:  # It is out of time, or a signal is ending us.
                    kill_with_descendants(process.pid)
    except (OSError, subprocess.TimeoutExpired) as error:
        command_log.debug("$ %s\n[%s]", line, error)
        raise
    command_log.debug("$ %s\n%s[exit status %d]", line, out + (err or ""), process.returncode)
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def kill_with_descendants(pid: int) -> None:
    """Kill a process and all that it has started, such as g++'s cc1plus.

    A process group of its own would be simpler, but would survive a kill of the run's group.
    """
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        try:
            process.suspend()  # So that it starts no child after we have listed them.
            for child in process.children():
                kill_with_descendants(child.pid)
        finally:
            process.kill()
