"""The kernels that a round is planned from."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Problem
from tilesweep.families.candidates import kernel_table
from tilesweep.families.enumeration import broken_on, legal_for_problem
from tilesweep.store.columns import axes_of
from tilesweep.sweep.sweep import Sweep

# The columns that a plan needs of each kernel picked for a problem.
PICK_COLUMNS = ["predicted_us", "reference"]


class Catalogue:
    """A kernel goes by its row number here, because moving a million names about takes seconds.

    Baselines and earlier winners that the space lacks are added, and marked as `reference`. Among
    a problem's kernels, `default` marks its baselines.
    """

    def __init__(self, candidates: pa.Table, sweep: Sweep) -> None:
        self._sweep = sweep
        baselines = {key: k for key, k in sweep.baselines().items() if _is_legal(k, key[0], sweep)}
        wanted = {k.name: k for k in (*baselines.values(), *(x.kernel for x in sweep.rechecks))}
        table = _with_outsiders(candidates, wanted, sweep)
        self._names = table["kernel"]
        self.axes = axes_of(table.drop_columns("reference").column_names)
        self.kernels = _frame(table.drop_columns("kernel"), self.axes)
        number_of = self.numbers(list(wanted))
        self.winners = {each.problem: number_of[each.kernel.name] for each in sweep.rechecks}
        self._baselines = {
            (sweep.problems[index], family): number_of[kernel.name]
            for (index, family), kernel in baselines.items()
        }
        self.kernels["default"] = self.kernels.index.isin(self._baselines.values())
        is_open = sweep.selection.space == "wide" and not sweep.selection.kernels
        self.guests = {
            number
            for (_, family), number in self._baselines.items()
            if sweep.family(family).heuristic and is_open
        }
        """Heuristics' choices. Each competes on its own problem, so that none beats the winner."""
        keys = ["family", "op", "dtype", "out_dtype", "layout"]
        self._by_variant = dict(list(self.kernels.groupby(keys, sort=False, observed=True)))

    def numbers(self, names: list[str]) -> dict[str, int]:
        return _numbers(self._names, names)

    def named(self, numbers: pd.Index) -> pd.DataFrame:
        names = self._names.take(numbers.to_numpy(np.int64)).to_pylist()
        return self.kernels.loc[numbers].assign(kernel=names)

    def families(self, problem: Problem) -> dict[str, pd.DataFrame]:
        """Return the kernels of each family that serves a problem."""
        serving = self._sweep.selection.serving(problem)
        found = {each.family: self._of_family(each.family, problem) for each in serving}
        return {family: kernels for family, kernels in found.items() if len(kernels)}

    def _of_family(self, name: str, problem: Problem) -> pd.DataFrame:
        family = self._sweep.family(name)
        kernels = self._by_variant[name, *vars(problem.kind).values()]
        if family.heuristic:
            baseline = self._baselines.get((problem, name), -1)
            is_own = kernels.index == baseline
            outside = kernels["reference"] & ~(is_own & (baseline in self.guests))
            kernels = kernels.assign(default=is_own, reference=outside)
        pruning = self._sweep.selection.space_of(family).problem_pruning
        if family.problem_constraints or pruning:
            tiles = {axis: kernels[axis].to_numpy(np.int64) for axis in family.wide.axes}
            kept = legal_for_problem(family, tiles, problem, self._sweep.chip, pruning)
            if pruning:
                kept |= kernels["default"] & legal_for_problem(
                    family, tiles, problem, self._sweep.chip
                )
            kernels = kernels[kept]
        return kernels

    def serving(self, problem: Problem, only: Collection[str] | None = None) -> pd.DataFrame:
        """Return a problem's kernels, with their `predicted_us`."""
        return pd.concat(
            predicted(kernels, problem, self._sweep)
            for family, kernels in self.families(problem).items()
            if only is None or family in only
        )

    def references(self, kernels: pd.DataFrame) -> pd.DataFrame:
        """Return the default tiles outside the space, which give the baseline."""
        runnable = kernels["family"].isin(self._sweep.toolchains) & (
            self._sweep.device.runs_kernels
        )
        return kernels[kernels["reference"] & kernels["default"] & runnable]


def predicted(kernels: pd.DataFrame, problem: Problem, sweep: Sweep) -> pd.DataFrame:
    """Add `predicted_us` to kernels of one family."""
    family = sweep.family(kernels["family"].iloc[0])
    return kernels.assign(
        predicted_us=sweep.backend.predict_us(kernels, problem, sweep.chip, family).round(3)
    )


def _is_legal(baseline: Kernel, problem: int, sweep: Sweep) -> bool:
    family = sweep.family(baseline.family)
    return not (
        family.heuristic and broken_on(family, baseline.axes, sweep.problems[problem], sweep.chip)
    )


def _frame(table: pa.Table, axes: list[str]) -> pd.DataFrame:
    """An axis that some family lacks becomes a float. A short one holds any value, in less room."""
    short = [pa.field(f.name, pa.float32()) if f.name in axes else f for f in table.schema]
    frame: pd.DataFrame = table.cast(pa.schema(short)).to_pandas(strings_to_categorical=True)
    return frame


def _with_outsiders(candidates: pa.Table, wanted: dict[str, Kernel], sweep: Sweep) -> pa.Table:
    inside = _numbers(candidates["kernel"], list(wanted))
    outside = [
        kernel_table(sweep.family(k.family), k) for n, k in wanted.items() if n not in inside
    ]
    table = pa.concat_tables([candidates, *outside], promote_options="permissive")
    return table.append_column("reference", [np.arange(len(table)) >= len(candidates)])


def _numbers(names: pa.ChunkedArray, wanted: list[str]) -> dict[str, int]:
    found = pc.is_in(names, pa.array(wanted, names.type))
    return dict(zip(names.filter(found).to_pylist(), np.flatnonzero(found).tolist(), strict=True))
