"""The kernels that compete on each problem, with the times that the model predicts for them."""

import functools
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tilesweep.core.problem import Problem
from tilesweep.families.enumeration import legal_for_problem
from tilesweep.families.family import Family
from tilesweep.stages.planning.catalogue import Catalogue
from tilesweep.store.files import replacing
from tilesweep.sweep.selection import Variant
from tilesweep.sweep.sweep import Sweep

PICK_COLUMNS = ["predicted_us", "baseline_only"]
"""What a plan needs of each kernel that is picked for a problem."""

# With more pairs of problem and kernel, the predictions would take over a gigabyte on the disk.
_MOST_KEPT_PAIRS = 1 << 27


class Contenders:
    """Gives tables of kernels by id.

    Besides the catalogue's columns, `default` marks a problem's baselines, and `baseline_only` the
    outsiders, which don't compete.
    """

    def __init__(self, sweep: Sweep, predictions: Path) -> None:
        """`predictions` is a folder, in which a guided search keeps them for its later rounds."""
        self._sweep, self._predictions = sweep, predictions
        self.catalogue = catalogue = Catalogue(sweep)
        self._table_of = functools.cache(catalogue.table_of)
        is_open = sweep.selection.space == "wide" and not sweep.selection.kernels
        self.guests = {
            id_
            for (_, family), id_ in catalogue.baselines.items()
            if sweep.family(family).heuristic and is_open
        }
        """Heuristics' choices. Each competes on its own problem, so that none beats the winner."""

    def families(self, index: int) -> list[str]:
        """Name the families that serve a problem."""
        return [each.family for each in self._sweep.selection.serving(self._sweep.problem(index))]

    def searched(self, index: int) -> tuple[list[str], bool]:
        """Return the families to predict for a problem, and whether their kernels will run.

        Those that can't be built are predicted only if no other has a kernel for it.
        """
        serving = self.families(index)
        buildable = [name for name in serving if name in self._sweep.toolchains]
        if all(self.of_family(index, name)["baseline_only"].all() for name in buildable):
            return self._without_twins(index, serving), False
        return self._without_twins(index, buildable), self._sweep.device.runs_kernels

    def _without_twins(self, index: int, families: list[str]) -> list[str]:
        problem = self._sweep.problem(index)
        return [name for name in families if self._sweep.family(name).twin(problem) not in families]

    def of_family(self, index: int, name: str) -> pd.DataFrame:
        """Return one family's kernels that are legal for a problem."""
        sweep, problem = self._sweep, self._sweep.problem(index)
        family, kernels = sweep.family(name), self._table_of(Variant(name, problem.kind))
        ids, baseline = kernels.index.to_numpy(), self.catalogue.baselines.get((index, name), -1)
        is_default = ids == baseline
        is_guest = is_default & (baseline in self.guests)
        outside = self.catalogue.is_outside(ids) & ~is_guest
        kernels = kernels.assign(default=is_default, baseline_only=outside)
        pruning = sweep.selection.space_of(family).problem_pruning
        if not (family.problem_constraints or pruning):
            return kernels
        tiles = {axis: kernels[axis].to_numpy() for axis in family.wide.axes}
        kept = legal_for_problem(family, tiles, problem, sweep.chip, pruning)
        # Pruning spares the baseline, unless no tile of the family is worth trying.
        if pruning and is_default.any() and kept.any():
            own = {axis: values[is_default] for axis, values in tiles.items()}
            kept[is_default] = legal_for_problem(family, own, problem, sweep.chip)
        return kernels[kept]

    def predicted(self, index: int, families: Iterable[str]) -> pd.DataFrame:
        """Return these families' kernels for a problem, with their `predicted_us`."""
        return pd.concat(self._predicted(index, name) for name in families)

    def _predicted(self, index: int, name: str) -> pd.DataFrame:
        sweep, kernels = self._sweep, self.of_family(index, name)
        # By the ids too, since a user may edit the rules that say which kernels suit the problem.
        ids = zlib.crc32(kernels.index.to_numpy().tobytes())
        if (path := self._predictions / f"{index}-{name}-{ids}.npy").exists():
            return kernels.assign(predicted_us=np.load(path))
        kernels = with_predictions(kernels, sweep.problem(index), sweep.family(name), sweep)
        is_small = len(sweep.problems) * sweep.kernel_count <= _MOST_KEPT_PAIRS
        if sweep.settings.search == "guided" and is_small and index < len(sweep.tasks):
            with replacing(path) as temporary, temporary.open("wb") as file:
                np.save(file, kernels["predicted_us"].to_numpy())
        return kernels

    def outside_baselines(self, kernels: pd.DataFrame) -> pd.DataFrame:
        """Return the default tiles outside the space that can run, which give the baseline."""
        sweep = self._sweep
        outside = kernels[kernels["baseline_only"] & kernels["default"]]
        return outside[outside["family"].isin(sweep.toolchains) & sweep.device.runs_kernels]


def with_predictions(
    kernels: pd.DataFrame, problem: Problem, family: Family, sweep: Sweep
) -> pd.DataFrame:
    """Add `predicted_us` to kernels of one family."""
    if kernels.empty or not family.modelled:
        return kernels.assign(predicted_us=np.nan)
    times_us = sweep.backend.predict_us(
        kernels, problem, sweep.chip, family, sweep.settings.l2_cache
    )
    return kernels.assign(predicted_us=times_us.round(3))
