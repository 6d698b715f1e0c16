"""Tuning Qwen3-30B-A3B in W8A8 on the emulator, with the default settings and no CATLASS."""

import os
import sys
import tempfile
import time
from pathlib import Path

import tilesweep
from harness import report
from large_model import tune
from tilesweep.core.paths import WORKFLOW

TABLE = WORKFLOW / "config/examples/qwen3-30b-a3b-w8a8.csv"


def main() -> bool:
    os.environ.pop("CATLASS_HOME", None)
    with tempfile.TemporaryDirectory() as name:
        start = time.monotonic()
        tune(Path(name), f"workload={TABLE}")
        minutes, sweep = (time.monotonic() - start) / 60, tilesweep.load(Path(name, "results/a2"))
        shipped = int(sweep.best["shipped_kernel"].notna().sum())
    return all(
        [
            report("Minutes", minutes, "under 15", minutes < 15),
            report("Problems that ship a kernel", shipped, "all 18", shipped == 18),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
