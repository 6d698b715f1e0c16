import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, SMALL_SWEEP

BIN = Path(sys.executable).parent


class User:
    """Types commands in an empty folder, whose name is awkward for a shell and for Snakemake."""

    def __init__(self, folder, cache_dir):
        self.folder = folder
        self.results = folder / "results" / "a2"
        folder.mkdir()
        (folder / "sweep.json").write_text(json.dumps(SMALL_SWEEP | {"cache_dir": str(cache_dir)}))

    def snakemake_command(self, *pairs, flags=()):
        workflow = ["--snakefile", ROOT / "Snakefile", "--configfile", "sweep.json"]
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

    def run(self, command, **options):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=300, **options
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done


@pytest.fixture
def user(tmp_path, cache_dir):
    return User(tmp_path / "my {sweeps} & 'tiles'", cache_dir)
