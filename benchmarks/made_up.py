"""Sweeps of any size with made-up times, for the report's benchmark and tests."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip
from tilesweep.results.winners import pick_winners
from tilesweep.store import tables
from tilesweep.store.columns import Table, axes_of
from tilesweep.store.intervals import Interval
from tilesweep.store.manifest import CANDIDATES, SweepRecord
from tilesweep.store.results import write_results

CHIP = find_chip("a2")
_SIDES = 20


def made_up_rows(problems: Sequence[Problem], kernels: int, source: str) -> pd.DataFrame:
    """Tiles cover M and N first, and then K. Every 17th row fails, each with its own detail."""
    number, random = np.arange(kernels), np.random.default_rng(0)
    l1_m, l1_n = 16 * (1 + number % _SIDES), 16 * (1 + number // _SIDES % _SIDES)
    tiles = {"l1_m": l1_m, "l1_n": l1_n, "l1_k": 64 * (1 + number // _SIDES**2)}
    tiles |= {"l0_m": l1_m, "l0_n": l1_n, "l0_k": np.full(kernels, 64)}
    tiles |= {"swizzle_offset": np.full(kernels, 3), "swizzle_direction": np.full(kernels, 0)}
    family, parts = all_families()["ascendc_matmul"], []
    by_kind = {
        kind: candidate_table(family, kind, tiles).to_pandas()
        for kind in {problem.kind for problem in problems}
    }
    for index, problem in enumerate(problems):
        least_us = 5 + problem.flops / 2.5e8 + problem.read_bytes / 1.2e6
        misfit = np.log(l1_m / min(problem.shape.m, 128)) ** 2 + np.log(l1_n / 192) ** 2
        predicted_us = least_us * (1 + misfit / 4)
        time_us = predicted_us * random.uniform(1, 1.15, kernels)
        columns = asdict(problem.shape) | {"groups": len(problem.groups), "problem": index}
        columns |= {"predicted_us": predicted_us, "time_us": time_us}
        parts.append(by_kind[problem.kind].assign(**columns, tflops=problem.flops / time_us / 1e6))
    rows: pd.DataFrame = pd.concat(parts, ignore_index=True)
    rows = rows.assign(status="ok", detail="", source=source, verified=1.0)
    failed = rows.index[16::17]
    rows.loc[failed, ["time_us", "tflops", "verified"]] = np.nan
    rows.loc[failed, "status"] = "wrong_result"
    rows.loc[failed, "detail"] = [f"{row} elements differ from numpy's" for row in failed]
    return rows


def made_up_winners(rows: pd.DataFrame) -> pd.DataFrame:
    """The median time stands for the default tile's."""
    return pick_winners(rows, rows.groupby("problem")["time_us"].median()).assign(count=1)


def write_sweep(
    folder: Path,
    problems: Sequence[Problem],
    rows: pd.DataFrame,
    best: pd.DataFrame,
    intervals: Sequence[Interval] = (),
    **more: Any,
) -> Path:
    """`more` goes into the manifest."""
    axes = axes_of(rows.columns.drop("problem"))
    kernels = tables.to_table(
        rows.drop_duplicates("kernel"), tables.schema_of(Table.CANDIDATES, axes)
    )
    tables.write_parquet(folder / CANDIDATES, kernels)
    record = {
        "config": {"name": "made-up", "soc": CHIP.name},
        "problems": [asdict(problem) for problem in problems],
        "environment": {"chip": asdict(CHIP)},
    }
    write_results(
        folder,
        tables.to_table(rows, tables.schema_of(Table.MEASUREMENTS, axes)),
        tables.to_table(best, tables.schema_of(Table.BEST, axes)),
        SweepRecord.model_validate(record | more),
        sources={},
        intervals=intervals,
    )
    return folder
