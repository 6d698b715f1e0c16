"""How kernels and problems look to the guided search."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.backends.base import Backend
from tilesweep.core.problem import Problem, Shape
from tilesweep.families.family import Family
from tilesweep.families.tile_use import translated
from tilesweep.search.candidates import Candidates, History, Points


@dataclass(frozen=True)
class Features:
    """Turns tables of kernels into the search's arrays.

    A table has `family`, `predicted_us` and the axes, and the kernels' ids as its index.
    """

    backend: Backend
    axes: Sequence[str]
    """Those of all the sweep's families."""
    has_prior: bool
    translating: Sequence[Family] = ()
    """The families that are described by their `as_tile`, and not by their own axes."""
    modelled: bool = True

    @classmethod
    def of(
        cls, backend: Backend, axes: Sequence[str], families: Collection[Family], *, has_prior: bool
    ) -> "Features":
        translating = [family for family in families if family.as_tile]
        direct = {axis for family in families if not family.as_tile for axis in family.wide.axes}
        hidden = {axis for family in translating for axis in family.wide.axes} - direct
        seen = [axis for axis in axes if axis not in hidden]
        for family in translating:
            default = pd.DataFrame([family.default_tile])
            view = translated(default, Problem(family.kinds[0], Shape(1, 1, 1, 1)), family)
            seen += list(view.columns)
        return cls(
            backend,
            list(dict.fromkeys(seen)),
            has_prior,
            translating,
            all(x.modelled for x in families),
        )

    def candidates(self, kernels: pd.DataFrame, problem: Problem) -> Candidates:
        """Describe kernels by what the problem uses, so that those that run alike are twins."""
        if self.translating:
            kernels = self._translated(kernels, problem)
        # An axis that a kernel's family lacks is 0.
        axes = {
            axis: kernels[axis].to_numpy(np.float64, na_value=0)
            if axis in kernels
            else np.zeros(len(kernels))
            for axis in self.axes
        }
        as_built = pd.DataFrame({"family": kernels["family"].array, **axes}, copy=False)
        axes |= self.backend.as_used(axes, problem) if self.modelled else {}
        table = pd.DataFrame({"family": kernels["family"].array, **axes}, kernels.index, copy=False)
        prior = kernels["predicted_us"].to_numpy(np.float64) if self.has_prior else None
        return Candidates.of(table, prior, as_built)

    def _translated(self, kernels: pd.DataFrame, problem: Problem) -> pd.DataFrame:
        table = kernels.reindex(columns=list(self.axes)).astype(np.float64)
        for family in self.translating:
            if (own := (kernels["family"] == family.name).to_numpy()).any():
                view = translated(kernels[own], problem, family).reindex(columns=table.columns)
                table.loc[own] = view.to_numpy(np.float64)
        return table.assign(family=kernels["family"], predicted_us=kernels["predicted_us"])

    def history(self, tried: pd.DataFrame, problem: Problem) -> History:
        """Describe the kernels that a problem has tried. Their `time_us` is NaN for a failure."""
        traits = vars(problem.shape) | {"groups": len(problem.groups), "kind": repr(problem.kind)}
        times_us = tried["time_us"].to_numpy(np.float64)
        return History(self.candidates(tried, problem), times_us, Points.of(pd.DataFrame([traits])))


def opening_defaults(kernels: pd.DataFrame, budget: int) -> list[int]:
    """Return the ids of the most promising default tiles: one, or up to a quarter of the budget."""
    defaults = kernels.loc[kernels["default"], "predicted_us"].sort_values(kind="stable")
    return list(defaults.index[: max(budget // 4, 1)])
