"""The model against the emulator. They share their constants, so this shows no accuracy."""

import sys
import time

import numpy as np
import pandas as pd

from emulated import Recorded, recorded
from harness import report
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.calibration.emulator_clock import compile_kernels, emulator_of
from tilesweep.calibration.scores import score
from tilesweep.families.candidates import parse_kernel
from tilesweep.families.tile_use import Floats
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache

FULL_RUNS = 10
"""Of each problem, after a first that pays for its inputs and reference."""


def predicted(each: Recorded) -> tuple[Floats, float]:
    """Return the model's times, and the CPU seconds that they took."""
    times_us, seconds = pd.Series(np.nan, each.candidates.index), 0.0
    for name, kernels in each.candidates.groupby("family", observed=True):
        family, before = each.sweep.family(str(name)), time.process_time()
        found = predict_us(kernels, each.problem, each.chip, family)
        seconds += time.process_time() - before
        times_us[kernels.index] = found
    return np.asarray(times_us, np.float64), seconds


def seconds_per_full_run(each: Recorded) -> float:
    """Run, verify and time kernels as a sweep does, but for compiling and starting the worker."""
    sweep, cache = each.sweep, Cache(each.sweep.cache_dir)
    names = each.candidates["kernel"].sample(1 + FULL_RUNS, random_state=0)
    kernels = [k for name in names if (k := parse_kernel(name, sweep.selection.families.values()))]
    libraries = [cache.library_path(str(x.library)) for x in compile_kernels(sweep, kernels)]

    finished = []
    with Supervisor(emulator_of(sweep), cache, each.chip, sweep.settings.seed) as supervisor:
        for kernel, library in zip(kernels, libraries, strict=True):
            assert supervisor.measure(each.problem, library, kernel.name).time_us
            finished.append(time.perf_counter())
    return (finished[-1] - finished[0]) / FULL_RUNS


def main() -> None:
    rows = []
    for each in recorded():
        emulated_us, (model_us, seconds) = each.candidates["time_us"].to_numpy(), predicted(each)
        found = score(model_us, emulated_us)
        rows.append(
            {
                "problem": each.name,
                "spearman": found.spearman,
                "median error": found.median_error,
                "slowest/fastest": emulated_us.max() / emulated_us.min(),
                "model us": 1e6 * seconds / len(model_us),
                "full run us": 1e6 * seconds_per_full_run(each),
            }
        )
    table = pd.DataFrame(rows).set_index("problem")
    print(table.to_string(float_format="{:.3f}".format), "\nThe last two are per kernel.")
    means = table.mean()
    print(f"Means: {', '.join(f'{name} {value:,.3f}' for name, value in means.items())}")
    speedup = means["full run us"] / means["model us"]
    met = [
        report("Mean Spearman", means["spearman"], "at least 0.95", means["spearman"] >= 0.95),
        report("Times faster than the emulator", speedup, "at least 1,000", speedup >= 1000),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
