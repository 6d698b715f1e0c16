"""Tuning Qwen3-8B for every number of tokens up to 2,048, with the default settings."""

import json
import sys
import tempfile
import time
from pathlib import Path

import tilesweep
from harness import report
from large_model import CONFIG, tune


def main() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(json.dumps(CONFIG))
        start = time.monotonic()
        tune(folder, "workload=config.json", "tokens=1..2048")
        minutes, sweep = (time.monotonic() - start) / 60, tilesweep.load(folder / "results/a2")
        intervals, rows = sweep.intervals, sweep.measurements
    kernels = intervals.groupby(["n", "k"])["kernel"].nunique().max()
    declined = intervals["kernel"].isna().sum()
    print(
        f"{len(intervals)} intervals, from {len(rows)} rows and {rows['final_check'].sum()} checks."
    )
    return all(
        [
            report("Minutes", minutes, "under 25", minutes < 25),
            report("Most kernels of a weight", kernels, "at most 12", kernels <= 12),
            report("Intervals declined", declined, "0", declined == 0),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
