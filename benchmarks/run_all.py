"""Run every benchmark, or those that are named, and list the misses at the end.

A benchmark is a script in this folder with a `__main__` block. It prints a line that ends with
MISSED for each target that it misses, as `harness.report` does, and exits with a failing status.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# This runner, the recorder of the emulator's times, and `make check-gpu`.
_NOT_BENCHMARKS = ("run_all", "emulated", "gpu_checks")


def find_benchmarks(folder: Path) -> dict[str, Path]:
    return {
        script.stem: script
        for script in sorted(folder.glob("*.py"))
        if script.stem not in _NOT_BENCHMARKS
        and re.search(r"^if __name__ ==", script.read_text(encoding="utf-8"), re.MULTILINE)
    }


def run_benchmark(script: Path) -> list[str]:
    """Run a script, showing its output as it comes. Return its misses, and any crash."""
    misses, crashed = [], False
    with subprocess.Popen(
        [sys.executable, "-u", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            crashed |= line.startswith("Traceback (most recent call last)")
            if line.rstrip().endswith("MISSED"):
                misses.append(line.strip())
    if (status := process.returncode) < 0:
        misses.append(f"killed by signal {-status}")
    elif status and (crashed or not misses):
        misses.append(f"{'crashed' if crashed else 'failed'}, with exit status {status}")
    return misses


def main(arguments: Sequence[str], folder: Path = Path(__file__).parent) -> int:
    scripts = find_benchmarks(folder)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(scripts)}")
    given = [x for word in parser.parse_args(arguments).names for x in word.split(",") if x]
    names = dict.fromkeys(name.removesuffix(".py") for name in given or scripts)
    if unknown := [name for name in names if name not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from: {', '.join(scripts)}")

    misses = {}
    for name in names:
        print(f"== {name} ==", flush=True)
        misses[name] = run_benchmark(scripts[name])
        print()
    passed = sum(not lines for lines in misses.values())
    print(f"Benchmarks that passed: {passed} of {len(names)}")
    for name, lines in misses.items():
        for line in lines:
            print(f"  {name}: {line}")
    return int(passed < len(names))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
