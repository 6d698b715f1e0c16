"""The CPU that an exhaustive sweep takes, against one process that calls the same stages."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import cpu_seconds, has_catlass, report


def sweep_settings() -> list[str]:
    """Return those of msTuner's 1,701 basic tiles, or without CATLASS of about as many of ours."""
    settings = ["search=exhaustive", "shapes=256x512x1024"]
    if has_catlass():
        return [*settings, "families=00_basic_matmul", "space=mstuner"]
    spans = {"l1_m": (32, 128), "l1_n": (128, 256), "l1_k": (128, 256), "l0_k": (32, 64)}
    axes = [f"{axis}: {{min: {a}, max: {b}, step: 16}}" for axis, (a, b) in spans.items()]
    space = ", ".join([*axes, "swizzle_offset: 3", "swizzle_direction: 0"])
    return [*settings, "families=ascendc_matmul", f"space={{{space}}}"]


def main() -> bool:
    settings = sweep_settings()
    commands: dict[str, list[str | Path]] = {
        "Snakemake": [Path(sys.executable).with_name("tilesweep"), "run", "--cores", "64"],
        "one process": [sys.executable, "-m", "tilesweep.stages.in_process"],
    }
    cpu = {}
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            arguments = [*command, *settings, f"cache_dir={folder}/cache"]
            start = time.monotonic()
            cpu[name] = cpu_seconds(
                partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
            )
            print(f"{name}: {cpu[name]:.1f} s of CPU, {time.monotonic() - start:.1f} s in all")
    ratio = cpu["Snakemake"] / cpu["one process"]
    return report("CPU, Snakemake over one process", ratio, "at most 1.5", ratio <= 1.5)


if __name__ == "__main__":
    sys.exit(not main())
