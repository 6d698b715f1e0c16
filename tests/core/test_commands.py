"""A compiler's children end when it is stopped, and with its process group."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from support import wait_until

# As g++ starts cc1plus, or nvcc a shell that starts cicc. The innermost writes its id.
DRIVER = """sh -c 'sh -c "echo \\$\\$ > pid; exec sleep 60"; true'; true"""
JOB = """
import signal, sys
from tilesweep.toolchain import compiler

signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))
compiler._TIME_LIMIT_S = float(sys.argv[1])
compiler.Compiler(("sh", "-c"), "", "").run([sys.argv[2]])
"""


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("limit_s", "stop", "words"),
    [
        (1, lambda pid: None, "the compiler was stopped after 1.0 s"),
        (60, lambda pid: os.kill(pid, signal.SIGTERM), "Stopped"),
        (60, lambda pid: os.killpg(pid, signal.SIGKILL), ""),
    ],
    ids=["time-limit", "signal-to-the-job", "kill-of-the-group"],
)
def test_a_compilers_children_end_with_it(tmp_path, limit_s, stop, words):
    command, written = [sys.executable, "-c", JOB, str(limit_s), DRIVER], tmp_path / "pid"
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as job:
        try:
            wait_until(lambda: written.exists() and written.read_text())
            stop(job.pid)
            assert words in job.stderr.read()
            wait_until(lambda: has_ended(int(written.read_text())), seconds=5)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(job.pid, signal.SIGKILL)
