"""What a small sweep costs with everything cached, against a Snakemake workflow of one rule.

Each sweep runs once to fill the cache, and then under new names. The three take turns, and each
counts with its median.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import report
from tilesweep.core.paths import WORKFLOW

SNAKEMAKE = [str(Path(sys.executable).with_name("snakemake")), "--cores", "64"]
ONE_RULE = 'rule all:\n    output: config["name"]\n    shell: "touch {output}"\n'
EIGHT_SHAPES = [f"{m}x{n}x1024" for m in (16, 64, 256, 512) for n in (512, 2048)]
SWEEPS = {
    "One shape of ascendc_matmul": (["families=ascendc_matmul", "shapes=256x512x1024"], 4),
    "Eight shapes, every A2 family": ([f"shapes={','.join(EIGHT_SHAPES)}"], 7),
}
MOST_MB = 500
TURNS = 5


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    """Of all its processes."""
    peak_mb: float
    """Of the largest one."""


def run(snakefile: Path, config: list[str], folder: Path) -> Cost:
    command = [*SNAKEMAKE, "--snakefile", str(snakefile), "--config", *config]
    environment = {key: value for key, value in os.environ.items() if key != "CATLASS_HOME"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as done:
        _, status, usage = os.wait4(done.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def main() -> bool:
    costs: dict[str, list[Cost]] = {name: [] for name in ("one rule", *SWEEPS)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (one_rule := folder / "one_rule.smk").write_text(ONE_RULE)
        for turn in range(1 + TURNS):
            costs["one rule"].append(run(one_rule, [f"name=touched{turn}"], folder))
            for number, (name, (keys, _)) in enumerate(SWEEPS.items()):
                config = ["arch=a2", "cache_dir=cache", f"name=sweep{number}-{turn}", *keys]
                costs[name].append(run(WORKFLOW / "Snakefile", config, folder))

    seconds = {
        name: statistics.median(x.cpu_seconds for x in own[1:]) for name, own in costs.items()
    }
    print(f"One rule: {seconds['one rule']:.2f} s of CPU")
    met = []
    for name, (_, most) in SWEEPS.items():
        peak_mb, ratio = (
            max(x.peak_mb for x in costs[name][1:]),
            seconds[name] / seconds["one rule"],
        )
        print(f"{name}: {seconds[name]:.2f} s of CPU")
        met.append(report(f"{name}, CPU over one rule", ratio, f"at most {most}", ratio <= most))
        met.append(report(f"{name}, peak MB", peak_mb, f"under {MOST_MB}", peak_mb < MOST_MB))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
