"""The model against the emulator. They share their constants, so this shows no accuracy.

`python consistency.py [whole | sampled]` takes whole small spaces, samples of the other families'
wide ones, or both.
"""

import os
import sys
import time

import numpy as np
import pandas as pd

from emulated import Recorded, recorded
from harness import report
from tilesweep.backends.ascend.model.predict import predict_us
from tilesweep.calibration.emulator_clock import (
    compile_kernels,
    emulated_chip,
    emulator_of,
    time_builds,
)
from tilesweep.calibration.scores import score
from tilesweep.core.problem import Problem
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.candidates import parse_kernel
from tilesweep.families.enumeration import enumerate_tiles, legal_for_problem
from tilesweep.families.family import Target
from tilesweep.families.tile_use import Floats
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.sweep.sweep import Sweep

FULL_RUNS = 10
"""Of each problem, after a first that pays for its inputs and reference."""

SAMPLE = 12
_EXPERTS = {"groups": 16, "shapes": "32x1536x2048,1536x2048x768"}
_DENSE = {"shapes": "8x5120x2048,768x2048x2048"}
SAMPLED = (
    {"families": "ascendc_quant", "op": "quant", "layout": "rz"} | _DENSE,
    {"families": "ascendc_grouped", "op": "grouped_m"} | _EXPERTS,
    {"families": "ascendc_grouped_quant", "op": "grouped_quant"} | _EXPERTS,
    {"families": "ascendc_grouped_swiglu", "op": "grouped_swiglu"} | _EXPERTS,
)
SAMPLED_WITH_CATLASS = (
    {"families": "10_*", "op": "grouped_quant"} | _EXPERTS,
    {"families": "25_*", "shapes": "8x5120x768,768x2048x768"},
    {"families": "30_*", "op": "w8a16"} | _DENSE,
    {"families": "31_*", "shapes": "8x1024x512,384x512x256"},
    {"families": "32_*", "op": "w4a8"} | _DENSE,
    {"families": "34_*", "shapes": "128x6144x2048,1536x1536x3000"},
    {"families": "44_*", "op": "quant", "layout": "rz"} | _DENSE,
    {"families": "52_*", "op": "quant", "shapes": "8x512x7168,256x512x7168"},
    {"families": "53_*", "op": "mx", "arch": "950"} | _DENSE,
    {"families": "54_*", "op": "mx", "arch": "950", "dtype": "fp4"} | _DENSE,
    {"families": "60_*", "op": "grouped_m", "arch": "950"} | _EXPERTS,
    {"families": "66_*", "arch": "950"} | _DENSE,
)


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


def check_whole_spaces() -> bool:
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
    return all(met)


def sample_of(sweep: Sweep, problem: Problem) -> tuple[Floats, Floats]:
    """Return the model's and the emulator's times of kernels that a search would try.

    Their ranks in the model grow geometrically, from its best to one that it finds twice as slow.
    """
    (family,), chip, kind = sweep.selection.families.values(), emulated_chip(sweep), problem.kind
    axes = enumerate_tiles(family, family.wide, Target(chip, kind.dtype, kind.out_dtype)).columns
    tiles = pd.DataFrame(axes)
    tiles = tiles[legal_for_problem(family, axes, problem, chip, family.wide.problem_pruning)]
    model_us = predict_us(tiles, problem, chip, family)
    times_us, rows = np.unique(model_us.round(3), return_index=True)
    rows = rows[times_us <= 2 * times_us[0]]
    rows = rows[np.unique(np.geomspace(1, len(rows), SAMPLE).round().astype(int)) - 1]
    chosen = {axis: tiles[axis].to_numpy()[rows] for axis in axes}
    names = candidate_table(family, kind, chosen)["kernel"].to_pylist()
    kernels = [kernel for name in names if (kernel := parse_kernel(name, [family]))]
    return model_us[rows], time_builds(sweep, kernels, compile_kernels(sweep, kernels), problem)[0]


def check_samples() -> bool:
    rows = []
    for config in SAMPLED + (SAMPLED_WITH_CATLASS if os.environ.get("CATLASS_HOME") else ()):
        sweep = resolve(load_settings(config | {"device": "emulator"}))
        for problem in sweep.problems:
            model_us, emulated_us = sample_of(sweep, problem)
            found = score(model_us, emulated_us)
            rows.append(
                {
                    "problem": f"{config['families']} {problem.shape}",
                    "spearman": found.spearman,
                    "median error": found.median_error,
                    "first/fastest": emulated_us[0] / emulated_us.min(),
                }
            )
    table = pd.DataFrame(rows).set_index("problem")
    print(table.to_string(float_format="{:.3f}".format))
    means = table.mean(skipna=False)
    print(f"Means: {', '.join(f'{name} {value:,.3f}' for name, value in means.items())}")
    loss = means["first/fastest"]
    return report("The model's first over a sample's fastest", loss, "at most 1.05", loss <= 1.05)


def main() -> None:
    checks = {"whole": check_whole_spaces, "sampled": check_samples}
    met = [checks[name]() for name in sys.argv[1:] or checks]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
