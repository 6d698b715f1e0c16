"""Reading a profile of a million rows, against only splitting it into cells with `csv`.

Memory is the peak of `tilesweep workload` on it, against that on a hundredth of its rows.
"""

import csv
import resource
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

from harness import cpu_seconds, report

ROWS = 1_000_000
SHAPES = 500
MATMUL_EVERY = 5
TENSORS = [
    f"{side} {what}" for side in ("Input", "Output") for what in ("Shapes", "Data Types", "Formats")
]
# With the counters of the pipes, a real row has about this many more columns.
COUNTERS = [f"counter_{index}" for index in range(36)]


def write_profile(path: Path, rows: int) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Name", "Type", "Duration(us)", *TENSORS, *COUNTERS])
        counters = [f"{index * 1.237:.3f}" for index in range(len(COUNTERS))]
        for index in range(rows):
            op = "Add" if index % MATMUL_EVERY else "MatMulV3"
            m = 1 + index // MATMUL_EVERY % SHAPES
            inputs = [f'"{m},1024;4096,1024"', "DT_BF16;DT_BF16", "ND;ND"]
            outputs = [f'"{m},4096"', "DT_BF16", "ND"]
            writer.writerow([f"{op}{index}", op, 5 + index % 997 / 8, *inputs, *outputs, *counters])


def split(path: Path) -> None:
    with path.open(newline="") as file:
        deque(csv.reader(file), maxlen=0)


def read(path: Path) -> None:
    command = [str(Path(sys.executable).with_name("tilesweep")), "workload", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 1 + SHAPES


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel_details.csv"
        write_profile(path, ROWS // 100)
        read(path)
        small_mb = peak_mb()
        write_profile(path, ROWS)
        ours_s, split_s = cpu_seconds(lambda: read(path)), cpu_seconds(lambda: split(path))
        print(f"{ROWS:,} rows, {path.stat().st_size / 1e6:.0f} MB: {ours_s:.1f} s, {split_s:.1f} s")
    print(f"Peak memory: {peak_mb():.0f} MB, {small_mb:.0f} MB")
    time, memory = ours_s / split_s, peak_mb() / small_mb
    fast = report("CPU against csv.reader", time, "at most 3", time <= 3)
    return report("Memory against a hundredth", memory, "at most 1.2", memory <= 1.2) and fast


if __name__ == "__main__":
    sys.exit(not main())
