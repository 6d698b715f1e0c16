"""Running tilesweep as its users do."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from support import ROOT, SMALL_SWEEP
from tilesweep.cli.main import app

BIN = Path(sys.executable).parent


def command(*arguments):
    """Run one that starts no workflow, in this process. Return its exit status and its words."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.output


def finish(process):
    output, _ = process.communicate(timeout=600)
    assert "Traceback" not in output
    return process.returncode, output


class User:
    """Types commands in an empty folder."""

    def __init__(self, folder, cache_dir):
        self.folder = folder
        self.results = folder / "results" / "a2"
        folder.mkdir()
        (folder / "sweep.json").write_text(json.dumps(SMALL_SWEEP | {"cache_dir": str(cache_dir)}))

    def snakemake_command(self, *pairs, flags=()):
        workflow = ["--configfile", "sweep.json", "--snakefile", ROOT / "Snakefile"]
        return [
            BIN / "snakemake",
            *workflow,
            *flags,
            "--cores",
            "64",
            "--config",
            "arch=a2",
            *pairs,
        ]

    def snakemake(self, *pairs, flags=()):
        return self.run(self.snakemake_command(*pairs, flags=flags))

    def tilesweep(self, *arguments):
        return self.run([BIN / "tilesweep", *arguments])

    @contextlib.contextmanager
    def running(self, *arguments):
        """Start `tilesweep run` in a process group of its own, and leave none of it behind."""
        command = [BIN / "tilesweep", "run", "--configfile", "sweep.json", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # As at a terminal, even if these tests run in the background.
        pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(command, cwd=self.folder, start_new_session=True, **pipes) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def sweep(self, *arguments):
        return self.tilesweep("run", "--configfile", "sweep.json", *arguments)

    def run(self, command, **options):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=600, **options
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done
