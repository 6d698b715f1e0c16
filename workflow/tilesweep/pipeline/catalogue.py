"""The kernels that a round is planned from."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.core.problem import Problem
from tilesweep.families.candidates import default_kernel, kernel_table
from tilesweep.model.predict import predict_us
from tilesweep.pipeline.sweep import Sweep
from tilesweep.store.tables import axes_of

# The columns that a plan needs of each kernel picked for a problem.
PICK = ["predicted_us", "reference"]


class Catalogue:
    """A kernel goes by its row number here, because moving a million names about takes seconds.

    `default` marks default tiles. Those and earlier winners that the space lacks are added, and
    marked as `reference`.
    """

    def __init__(self, candidates: pa.Table, sweep: Sweep) -> None:
        self._sweep = sweep
        table = _with_outsiders(candidates, sweep)
        self._names = table["kernel"]
        self.kernels: pd.DataFrame = table.drop_columns("kernel").to_pandas(
            strings_to_categorical=True
        )
        self.axes = axes_of(self.kernels.columns.drop(["default", "reference"]))
        keys = ["family", "dtype", "out_dtype", "layout"]
        self._by_variant = dict(list(self.kernels.groupby(keys, sort=False, observed=True)))
        number_of = self.numbers([each.kernel.name for each in sweep.rechecks])
        self.winners = {each.problem: number_of[each.kernel.name] for each in sweep.rechecks}

    def numbers(self, names: list[str]) -> dict[str, int]:
        return _numbers(self._names, names)

    def named(self, numbers: pd.Index) -> pd.DataFrame:
        names = self._names.take(numbers.to_numpy(np.int64)).to_pylist()
        return self.kernels.loc[numbers].assign(kernel=names)

    def families(self, problem: Problem) -> dict[str, pd.DataFrame]:
        """Return the kernels of each family that serves a problem."""
        kind = problem.kind.dtype, problem.kind.out_dtype, problem.kind.layout
        serving = self._sweep.selection.serving(problem)
        return {each.family: self._by_variant[each.family, *kind] for each in serving}

    def serving(self, problem: Problem, only: Collection[str] | None = None) -> pd.DataFrame:
        """Return a problem's kernels, with their `predicted_us`."""
        return pd.concat(
            predicted(kernels, problem, self._sweep)
            for family, kernels in self.families(problem).items()
            if only is None or family in only
        )

    def references(self, kernels: pd.DataFrame) -> pd.DataFrame:
        """Return the default tiles outside the space, which give the baseline."""
        runnable = kernels["family"].isin(self._sweep.toolchains) & (self._sweep.device != "none")
        return kernels[kernels["reference"] & kernels["default"] & runnable]


def predicted(kernels: pd.DataFrame, problem: Problem, sweep: Sweep) -> pd.DataFrame:
    """Add `predicted_us` to kernels of one family."""
    family = sweep.family(kernels["family"].iloc[0])
    return kernels.assign(predicted_us=predict_us(kernels, problem, sweep.chip, family).round(3))


def _with_outsiders(candidates: pa.Table, sweep: Sweep) -> pa.Table:
    defaults = [default_kernel(sweep.family(v.family), v.kind) for v in sweep.selection.variants]
    wanted = {k.name: k for k in (*defaults, *(each.kernel for each in sweep.rechecks))}
    inside = _numbers(candidates["kernel"], list(wanted))
    outside = [
        kernel_table(sweep.family(k.family), k) for n, k in wanted.items() if n not in inside
    ]
    table = pa.concat_tables([candidates, *outside], promote_options="permissive")
    names = pa.array([kernel.name for kernel in defaults], table["kernel"].type)
    table = table.append_column("default", pc.is_in(table["kernel"], names))
    return table.append_column("reference", [np.arange(len(table)) >= len(candidates)])


def _numbers(names: pa.ChunkedArray, wanted: list[str]) -> dict[str, int]:
    found = pc.is_in(names, pa.array(wanted, names.type))
    return dict(zip(names.filter(found).to_pylist(), np.flatnonzero(found).tolist(), strict=True))
