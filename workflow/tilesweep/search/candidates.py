"""The search's candidates and its history, as arrays."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Rows = Ints | Bools | slice

# Sizes this many doublings apart are at first taken to differ as much as two categories do.
_OCTAVES = 3


def _logarithm(sizes: Floats) -> Floats:
    """Return a logarithm that also takes 0, in units of `_OCTAVES` doublings."""
    logs: Floats = np.arcsinh(2 * sizes) / (_OCTAVES * np.log(2))
    return logs


_LOGARITHMS = _logarithm(np.arange(1 << 14, dtype=np.float64))


def _scaled(sizes: Floats) -> Floats:
    """Return the same, several times as fast for a tile's small whole numbers."""
    if len(sizes) and 0 <= sizes.min() <= sizes.max() < len(_LOGARITHMS):
        whole = sizes.astype(np.intp)
        if (whole == sizes).all():
            return _LOGARITHMS[whole]
    return _logarithm(sizes)


@dataclass(frozen=True)
class Points:
    """Points of the search space, one a row. Their axes are `sizes`, then `categories`."""

    sizes: Floats
    categories: Hashes

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Points":
        """Make points from a table: numeric columns are sizes (0 if missing), others categories."""
        sizes, categories = [np.empty((0, len(table)))], [np.empty((len(table), 0), np.uint64)]
        for _, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                sizes.append(_scaled(column.to_numpy(np.float64, na_value=0)))
            else:
                codes, names = pd.factorize(column.array, use_na_sentinel=False)
                hashes = [zlib.crc32(str(name).encode()) for name in names]
                categories.append(np.array(hashes, np.uint64)[codes])
        return cls(np.vstack(sizes).T, np.column_stack(categories))

    @classmethod
    def stacked(cls, parts: Sequence["Points"]) -> "Points":
        return cls(np.vstack([p.sizes for p in parts]), np.vstack([p.categories for p in parts]))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Rows) -> "Points":
        return Points(self.sizes[rows], self.categories[rows])

    def beside(self, one: "Points") -> "Points":
        """Return these points with the axes of the single point `one` appended to each."""
        repeated = one[np.zeros(len(self), np.int64)]
        return Points(
            np.hstack([self.sizes, repeated.sizes]),
            np.hstack([self.categories, repeated.categories]),
        )

    def gaps(self, others: "Points") -> Floats:
        """Return squared distances, by point, by other point and by axis."""
        sizes = (self.sizes[:, None] - others.sizes) ** 2
        return np.concatenate([sizes, self.categories[:, None] != others.categories], axis=2)

    def distances(self, others: "Points", weights: Floats | None = None) -> Floats:
        """Return the weighted sum of `gaps` over the axes, without holding them all."""
        count = self.sizes.shape[1]
        if weights is None:
            weights = np.ones(count + self.categories.shape[1])
        ours, theirs = (each.sizes * np.sqrt(weights[:count]) for each in (self, others))
        total: Floats = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1)
        total -= 2 * ours @ theirs.T
        for axis, weight in enumerate(weights[count:]):
            total += weight * (self.categories[:, axis, None] != others.categories[:, axis])
        return np.maximum(total, 0)


@dataclass(frozen=True)
class Candidates:
    ids: Ints
    """Problems that list one id share that candidate."""
    points: Points
    prior: Floats
    """Each one's expected time, in any unit. With no prior, all are 1."""
    looks: Hashes
    """Equal for twins: candidates that have the same axes and the same prior."""
    built_axes: pd.DataFrame
    """The table that `as_built` comes from. Only a search that has seen a failure needs that."""
    rows: Ints
    """Their positions in it."""

    @classmethod
    def of(
        cls, table: pd.DataFrame, prior: Floats | None = None, as_built: pd.DataFrame | None = None
    ) -> "Candidates":
        """Make candidates from a table with a column for each axis, and the ids as its index."""
        prior = np.ones(len(table)) if prior is None else prior
        points = Points.of(table)
        looks = np.zeros(len(table), np.uint64)
        for column in (*points.sizes.T, *points.categories.T, prior):
            looks = pd.util.hash_array(looks ^ column.view(np.uint64))
        ids, built = table.index.to_numpy(np.int64), table if as_built is None else as_built
        return cls(ids, points, prior, looks, built, np.arange(len(table)))

    @property
    def as_built(self) -> Points:
        """Return the axes that tell twins apart. Twins take the same time, but can fail alone."""
        return Points.of(self.built_axes.iloc[self.rows])

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Rows) -> "Candidates":
        ids, points, prior = self.ids[rows], self.points[rows], self.prior[rows]
        return Candidates(ids, points, prior, self.looks[rows], self.built_axes, self.rows[rows])


@dataclass(frozen=True)
class History:
    """What has been tried on one problem."""

    tried: Candidates
    times: Floats
    """NaN for those that failed."""
    traits: Points
    """One point, which is near those of similar problems."""

    @property
    def timed(self) -> Bools:
        timed: Bools = ~np.isnan(self.times)
        return timed


def ascending(scores: Floats) -> Ints:
    """Return the positions by ascending score, rounded so that every machine ranks alike."""
    return np.argsort(scores.round(7), kind="stable")
