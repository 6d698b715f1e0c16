"""How near a range's intervals come to tuning each M alone, at values of M that it never timed.

Each range is a whole sweep on the emulator. The M is then tuned alone by the same search with the
same settings, timed by the emulator's clock. `python ranges.py [TEXT ...]` runs only the weights
whose name has one of the texts.
"""

import random
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tilesweep
from harness import report
from tilesweep.backends.ascend.emulator.clock import ClockSupervisor
from tilesweep.calibration.emulator_clock import compile_kernels, emulated_chip, emulator_of
from tilesweep.core.kernel import Kernel
from tilesweep.core.m_range import MRange
from tilesweep.core.problem import Problem
from tilesweep.core.status import Status
from tilesweep.search.guided import rounds_for
from tilesweep.stages.in_process import run_stages
from tilesweep.stages.planning.contenders import Contenders
from tilesweep.stages.planning.guided_round import guided_round
from tilesweep.stages.planning.ranges.rounds import PROBING_ROUNDS
from tilesweep.store.cache import Cache
from tilesweep.store.intervals import read_intervals
from tilesweep.store.manifest import read_manifest
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.sweep.sweep import Sweep

Config = dict[str, Any]

_LINEAR = {"dtype": "bf16", "layout": "rc"}
WEIGHTS: dict[str, Config] = {
    "narrow": _LINEAR | {"shapes": "1..8192x512x7168"},
    "row-major": {"shapes": "1..2048x4096x1536", "dtype": "fp16", "layout": "rr"},
    "qkv": _LINEAR | {"shapes": "1..2048x6144x4096"},
    "w8a8": {"shapes": "1..4096x5120x2048", "op": "quant", "out_dtype": "bf16", "layout": "rz"},
    "experts": {"shapes": "8..4096x768x2048", "op": "grouped_m", "dtype": "bf16", "groups": 16},
    "pp_matmul": _LINEAR | {"shapes": "1..2048x2560x2048", "families": "pp_matmul"},
}
DRAWS = 40
_ROW_COLUMNS = [
    "problem",
    "round",
    "kernel_id",
    "status",
    "time_us",
    "predicted_us",
    "baseline_only",
]


def draw_sizes(m_range: MRange, measured: Collection[int]) -> list[int]:
    """Return values of M that were not measured: half log-uniform, and then half uniform."""
    low, high = m_range.m_from, m_range.m_to + 1
    sizes: list[int] = []
    for wanted in (DRAWS // 2, DRAWS):
        draw = random.Random(f"{m_range} {len(sizes)}").random
        while len(sizes) < wanted:
            m = int(
                low + (high - low) * draw() if wanted == DRAWS else low * (high / low) ** draw()
            )
            if m not in measured and m not in sizes:
                sizes.append(m)
    return sizes


def clocked(sweep: Sweep, kernels: Sequence[Sequence[Kernel]]) -> list[list[float]]:
    """Time some kernels on each of a sweep's problems. All are compiled together."""
    distinct = {kernel.name: kernel for own in kernels for kernel in own}
    builds = dict(zip(distinct, compile_kernels(sweep, list(distinct.values())), strict=True))
    cache = Cache(sweep.cache_dir)
    with ClockSupervisor(emulator_of(sweep), cache, emulated_chip(sweep)) as clock:

        def time_us(kernel: Kernel, problem: Problem) -> float:
            library = cache.library_path(str(builds[kernel.name].library))
            arguments = sweep.family(kernel.family).arguments(kernel.axes, problem, sweep.chip)
            return clock.measure(problem, library, kernel.name, arguments).time_us or np.nan

        return [
            [time_us(x, at) for x in own] for own, at in zip(kernels, sweep.problems, strict=True)
        ]


def tuned_alone(sweep: Sweep) -> pd.DataFrame:
    """Search each problem as a sweep of its own. Return `tuned_us`, `default_us` and `trials`."""
    alone = [replace(sweep, tasks=[task]) for task in sweep.tasks]
    rows: list[list[dict[str, Any]]] = [[] for _ in alone]
    is_over = [False] * len(alone)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(sweep.settings.budget):
            picks: list[list[dict[Any, Any]]] = [[] for _ in alone]
            kernels: list[list[Kernel]] = [[] for _ in alone]
            for index in [at for at, over in enumerate(is_over) if not over]:
                contenders = Contenders(alone[index], Path(folder, str(index)))
                earlier = pd.DataFrame(rows[index], columns=_ROW_COLUMNS)
                earlier = earlier.astype({"kernel_id": int, "baseline_only": bool})
                (chosen,), is_over[index] = guided_round(contenders, alone[index], number, earlier)
                picks[index] = chosen.reset_index(names="kernel_id").to_dict("records")
                kernels[index] = contenders.catalogue.kernels(chosen.index)
            for index, times_us in enumerate(clocked(sweep, kernels)):
                for pick, kernel, us in zip(picks[index], kernels[index], times_us, strict=True):
                    status = Status.OK if us > 0 else Status.WRONG_RESULT
                    known = {"problem": 0, "round": number, "status": status, "time_us": us}
                    rows[index].append(pick | known | {"kernel": kernel.name})
            if all(is_over):
                break
    return pd.DataFrame(map(_outcome, alone, map(pd.DataFrame, rows)))


def _outcome(sweep: Sweep, rows: pd.DataFrame) -> dict[str, float]:
    is_default = rows["kernel"].isin([kernel.name for kernel in sweep.baselines().values()])
    return {
        "tuned_us": rows["time_us"].min(),
        "default_us": rows.loc[is_default, "time_us"].min(),
        "trials": (~rows["baseline_only"]).sum(),
    }


def sweep_of(config: Config, m_range: MRange, sizes: Sequence[int]) -> Sweep:
    shapes = [str(m_range.weight.shape(m)) for m in sizes]
    return resolve(load_settings(config | {"shapes": shapes}))


def score(config: Config, folder: Path) -> dict[str, float]:
    """Judge the sweep in a folder. Losses are percentages."""
    manifest, rows = read_manifest(folder), tilesweep.load(folder).measurements
    (m_range,), intervals = manifest.ranges, read_intervals(folder, manifest)
    sizes = draw_sizes(m_range, set(rows["m"]))
    sweep = sweep_of(config, m_range, sizes)
    found = [[x.kernel for x in intervals if x.kernel and x.m_from <= m <= x.m_to] for m in sizes]
    times_us = np.array([each[0] if each else np.inf for each in clocked(sweep, found)])
    alone = tuned_alone(sweep)
    # As for one shape, a final check is no trial.
    first_checks = rounds_for(sweep.settings.budget) + PROBING_ROUNDS
    trials = len(rows) - (rows["final_check"] & (rows["round"] >= first_checks)).sum()
    losses, behind = (100 * (times_us / alone[x] - 1) for x in ("tuned_us", "default_us"))
    return {
        "mean": losses.mean(),
        "log-uniform": losses[: DRAWS // 2].mean(),
        "worst": losses.max(),
        "behind default": behind.max(),
        "default's mean": 100 * (alone["default_us"] / alone["tuned_us"] - 1).mean(),
        "kernels": len({each.kernel.name for each in intervals if each.kernel}),
        "intervals": len(intervals),
        "rows": len(rows),
        "trials": trials,
        "trials / one shape's": trials / alone["trials"].mean(),
        "rows / one shape's": len(rows) / alone["trials"].mean(),
    }


def main(only: Sequence[str]) -> bool:
    scores = {}
    for name, own in WEIGHTS.items():
        if not only or any(text in name for text in only):
            config = own | {"device": "emulator"}
            with tempfile.TemporaryDirectory() as folder:
                scores[name] = score(config, run_stages(config, Path(folder)))
    table = pd.DataFrame(scores).T
    print(table.round(2).to_string())
    limits = {
        "mean": 2,
        "worst": 10,
        "behind default": 1,
        "kernels": 12,
        "trials / one shape's": 10,
    }
    met = [
        report(f"{name}, of the worst weight", most, f"at most {limit}", most <= limit)
        for name, limit in limits.items()
        for most in [table[name].max(skipna=False)]
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
