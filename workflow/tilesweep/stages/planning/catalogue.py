"""A sweep's kernels, by number."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.families.family import Bools, Ints
from tilesweep.sweep.selection import Variant
from tilesweep.sweep.spaces import axes_in_order, enumerate_selection, users_tiles_digest
from tilesweep.sweep.sweep import Sweep


class Catalogue:
    """Gives each kernel an id, which is its row in candidates.parquet.

    Baselines and earlier winners that the space lacks are outsiders, and get the ids after those.
    Every job finds the same ids, since enumerating again takes less time than reading names.
    """

    def __init__(self, sweep: Sweep) -> None:
        self._sets = enumerate_selection(sweep.selection, sweep.chip)
        if users_tiles_digest(self._sets) != sweep.users_tiles:
            raise UserError(
                "The tiles of a family in family_dir have changed since the sweep began. "
                "Run the same command again."
            )
        self._starts = np.cumsum([0, *map(len, self._sets)])
        self._places = {each.variant: place for place, each in enumerate(self._sets)}
        self._outsiders: list[Kernel] = []
        self._ids: dict[str, int] = {}
        self.baselines = {key: self._add(each) for key, each in sweep.legal_baselines().items()}
        """By problem and family."""
        self.earlier_winners = {each.problem: self._add(each.kernel) for each in sweep.rechecks}
        """By problem."""
        others = [sweep.family(each.family) for each in self._outsiders]
        own_axes = axes_in_order([each.family for each in self._sets])
        self.axes = list(dict.fromkeys(own_axes + axes_in_order(others)))
        names = [each.family.name for each in self._sets] + [each.name for each in others]
        self._families = pd.CategoricalDtype(list(dict.fromkeys(names)))

    def _add(self, kernel: Kernel) -> int:
        if kernel.name not in self._ids:
            place = self._places.get(Variant(kernel.family, kernel.kind))
            index = None if place is None else self._sets[place].index_of(kernel.axes)
            if place is None or index is None:
                place, index = -1, len(self._outsiders)
                self._outsiders.append(kernel)
            self._ids[kernel.name] = int(self._starts[place]) + index
        return self._ids[kernel.name]

    def is_outside(self, ids: Ints) -> Bools:
        return ids >= int(self._starts[-1])

    def kernels(self, ids: Iterable[int]) -> list[Kernel]:
        """Return the kernels with these ids, with their names."""
        wanted = np.fromiter(ids, np.int64)
        places = np.searchsorted(self._starts, wanted, side="right") - 1
        found: dict[int, Kernel] = dict(enumerate(self._outsiders, self._starts[-1]))
        for place in np.unique(places[places < len(self._sets)]):
            own = wanted[places == place]
            kernels = self._sets[place].kernels(own - self._starts[place])
            found.update(zip(own.tolist(), kernels, strict=True))
        return [found[each] for each in wanted.tolist()]

    def table(self, ids: Iterable[int]) -> pd.DataFrame:
        """Return the `family` and the axes of some kernels, by id. An absent axis is NaN."""
        index = pd.Index(list(ids), dtype=np.int64)
        kernels = self.kernels(distinct := index.unique())
        table = pd.DataFrame([each.axes for each in kernels], distinct, self.axes, dtype=float)
        families = pd.Categorical([each.family for each in kernels], dtype=self._families)
        return table.assign(family=families).loc[index]

    def table_of(self, variant: Variant) -> pd.DataFrame:
        """Return the same for all kernels of a variant, with its outsiders and only its axes."""
        place = self._places[variant]
        ids = pd.RangeIndex(self._starts[place], self._starts[place + 1])
        table = pd.DataFrame(self._sets[place].tiles.columns, ids, copy=False)
        outside = {
            id_: each.axes
            for id_, each in enumerate(self._outsiders, self._starts[-1])
            if Variant(each.family, each.kind) == variant
        }
        if outside:
            table = pd.concat([table, pd.DataFrame.from_dict(outside, "index")])
        codes = np.full(len(table), self._families.categories.get_loc(variant.family))
        return table.assign(family=pd.Categorical.from_codes(codes, dtype=self._families))
