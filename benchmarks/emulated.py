"""The emulator's time for every kernel of many problems, for other benchmarks to replay.

Only the emulator's clock runs, and its times are cached. `python emulated.py [TEXT ...]` records
the problems whose name has one of the texts, or all of them.
"""

import functools
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from emulated_cases import WITH_CATLASS, WITHOUT_CATLASS
from tilesweep.calibration.emulator_clock import (
    compile_kernels,
    emulated_chip,
    emulator_of,
    time_builds,
)
from tilesweep.core.digest import digest, tree_digest
from tilesweep.core.kernel import Kernel
from tilesweep.core.paths import PACKAGE
from tilesweep.core.problem import Problem
from tilesweep.families.candidate_table import candidate_table
from tilesweep.families.candidates import default_kernel
from tilesweep.hardware.chip import Chip
from tilesweep.store.cache import Cache
from tilesweep.store.journal import Record
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.sweep.spaces import enumerate_selection
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build

_MOST_MOVED = 0.3

Builds = dict[tuple[int, str], Build]
"""By the version of the core, and the name of the kernel."""


@dataclass(frozen=True)
class Recorded:
    name: str
    sweep: Sweep
    """Of this problem alone. Its chip is the unchanged one, which is all that a search knows."""
    problem: Problem
    chip: Chip
    """As it was emulated."""
    candidates: pd.DataFrame
    """With `default`, `baseline_only`, and `time_us`, which is NaN if the kernel failed."""
    cpu_seconds: float
    """To time all of them, without compiling."""


@dataclass(frozen=True)
class _Case:
    sweep: Sweep
    candidates: pd.DataFrame

    @property
    def name(self) -> str:
        return f"{self.sweep.problems[0]} on {emulated_chip(self.sweep).name}"

    @property
    def kernels(self) -> list[Kernel]:
        kind = self.sweep.problems[0].kind

        def tile(row: dict[Any, Any]) -> dict[str, int]:
            return {axis: int(row[axis]) for axis in self.sweep.family(row["family"]).wide.axes}

        return [
            Kernel(row["kernel"], row["family"], kind, tile(row))
            for row in self.candidates.to_dict("records")
        ]


def recorded(
    change: Callable[[Chip], Chip] | None = None, only: Sequence[str] = ()
) -> list[Recorded]:
    """Time the problems whose name has a text of `only` in it, or all, on a chip with a `change`.

    Without $CATLASS_HOME the problems are others, and all use ascendc_matmul.
    """
    cases = _cases(with_catlass=bool(os.environ.get("CATLASS_HOME")))
    cases = [case for case in cases if not only or any(text in case.name for text in only)]
    if not cases:
        raise ValueError(f"No problem's name has any of {only} in it.")
    chips = [
        change(emulated_chip(case.sweep)) if change else emulated_chip(case.sweep) for case in cases
    ]
    return [
        Recorded(
            case.name,
            case.sweep,
            case.sweep.problems[0],
            chip,
            _table(case, record["times_us"]),
            record["cpu_seconds"],
        )
        for case, chip, record in zip(cases, chips, _records(cases, chips), strict=True)
    ]


def moved(chip: Chip, seed: int) -> Chip:
    """Multiply each rate, latency and cost by a factor of its own, from 0.7 to 1.3."""
    changes: dict[str, Any] = {}
    for field in fields(chip):
        if field.type in (float, "float") and field.name != "clock_mhz":
            # Seeded by its name too, so that a new field leaves the others' factors alone.
            share = 2 * random.Random(f"{seed} {field.name}").random() - 1
            changes[field.name] = getattr(chip, field.name) * (1 + _MOST_MOVED * share)
    return replace(chip, **changes)


@functools.cache
def _cases(*, with_catlass: bool) -> list[_Case]:
    configs = WITH_CATLASS if with_catlass else WITHOUT_CATLASS
    settings = [load_settings(config | {"device": "emulator"}) for config in configs]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [case for sweep in pool.map(resolve, settings) for case in _cases_of(sweep)]


def _cases_of(sweep: Sweep) -> Iterator[_Case]:
    selected = enumerate_selection(sweep.selection, emulated_chip(sweep))
    for task in sweep.tasks:
        selection = replace(sweep.selection, variants=sweep.selection.serving(task.problem))
        own = [each for each in selected if each.variant in selection.variants]
        tables = [candidate_table(x.family, x.variant.kind, x.tiles.columns) for x in own]
        table = pd.concat([each.to_pandas() for each in tables], ignore_index=True)
        alone = replace(sweep, tasks=[task], selection=selection, kernel_count=len(table))
        yield _Case(alone, table)


def _table(case: _Case, times_us: list[float]) -> pd.DataFrame:
    sweep, table = case.sweep, case.candidates
    defaults = [default_kernel(sweep.family(v.family), v.kind) for v in sweep.selection.variants]
    table = table.astype(
        dict.fromkeys(["family", "op", "dtype", "out_dtype", "layout"], "category")
    )
    is_default = table["kernel"].isin([kernel.name for kernel in defaults])
    return table.assign(default=is_default, baseline_only=False, time_us=times_us)


def _records(cases: Sequence[_Case], chips: Sequence[Chip]) -> list[Record]:
    """Take what the cache has, and time the rest."""
    sweep = cases[0].sweep
    journal = Cache(sweep.cache_dir).journal("clock-benchmarks")
    code = emulator_of(sweep).runtime.version, tree_digest(PACKAGE / "families")
    keys = [_key(case, chip, code) for case, chip in zip(cases, chips, strict=True)]
    records = {key: entry.record for key, entry in journal.latest(keys).items()}
    missing = [index for index, key in enumerate(keys) if key not in records]
    if missing:
        print(f"Timing every kernel of {len(missing)} problems on the emulator", file=sys.stderr)
        builds = _compile([cases[index] for index in missing])
        missing.sort(key=lambda index: -cases[index].sweep.problems[0].flops)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = {keys[i]: pool.submit(_time, cases[i], chips[i], builds) for i in missing}
            for key, job in jobs.items():
                records[key] = job.result()
                # A failure may have been the machine's.
                if np.isfinite(records[key]["times_us"]).all():
                    journal.append(key, records[key])
    return [records[key] for key in keys]


def _key(case: _Case, chip: Chip, code: object) -> str:
    sweep = case.sweep
    toolchains = {family: each.identity for family, each in sweep.toolchains.items()}
    names = case.candidates["kernel"].tolist()
    return digest(code, toolchains, names, asdict(chip), asdict(sweep.problems[0]))


def _compile(cases: Sequence[_Case]) -> Builds:
    """Build each kernel once, however many problems have it."""
    groups: dict[object, tuple[Sweep, dict[str, Kernel]]] = {}
    for case in cases:
        for kernel in case.kernels:
            group = emulated_chip(case.sweep).core_version, kernel.family, kernel.kind
            groups.setdefault(group, (case.sweep, {}))[1][kernel.name] = kernel

    def build(sweep: Sweep, kernels: dict[str, Kernel]) -> Builds:
        built = zip(kernels, compile_kernels(sweep, list(kernels.values())), strict=True)
        return {(emulated_chip(sweep).core_version, name): each for name, each in built}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(build, *group) for group in groups.values()]
        return {key: each for job in jobs for key, each in job.result().items()}


def _time(case: _Case, chip: Chip, builds: Builds) -> Record:
    sweep, kernels = case.sweep, case.kernels
    own = [builds[emulated_chip(sweep).core_version, kernel.name] for kernel in kernels]
    times_us, cpu_seconds = time_builds(sweep, kernels, own, sweep.problems[0], chip)
    return {"times_us": times_us.tolist(), "cpu_seconds": cpu_seconds}


def main() -> None:
    for each in recorded(only=sys.argv[1:]):
        times_us = each.candidates["time_us"]
        print(
            f"{each.name}: {len(times_us):,} kernels, {times_us.isna().sum()} failed, "
            f"{times_us.min():.1f} to {times_us.max():.1f} us, {each.cpu_seconds:.1f} s of CPU"
        )


if __name__ == "__main__":
    main()
