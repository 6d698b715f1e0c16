"""Finding a shape among a sweep's winners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.problem import NO_SHAPE, Kind, Problem, Shape
from tilesweep.core.status import Status
from tilesweep.core.wording import spelt
from tilesweep.families.candidates import parse_kernel
from tilesweep.families.registry import all_families
from tilesweep.results.export.choice import is_verified, vendor_won
from tilesweep.results.export.nearest import can_stand_in, distance
from tilesweep.results.export.sources import tile_in
from tilesweep.store.columns import KIND_COLUMNS
from tilesweep.store.manifest import Manifest
from tilesweep.workloads.groups import fill

_NOT_FAILED = (Status.OK, Status.NOT_RUN, Status.NOT_BUILT)


class NotTunedError(UserError, LookupError):
    """The sweep has no problem that answers a look-up."""


@dataclass(frozen=True)
class Match:
    """A row of `best`. docs/api.md describes the fields."""

    problem: str
    exact: bool
    kernel: str | None
    tile: dict[str, Any]
    status: str
    source: str | None
    time_us: float | None
    vendor_won: bool
    row: dict[str, Any]


class Winners:
    def __init__(self, best: pd.DataFrame, manifest: Manifest) -> None:
        self._arch, self._manifest = manifest.config.get("arch") or "a2", manifest
        records = best.to_dict("records")
        self._rows: list[dict[str, Any]] = [
            {str(k): None if pd.isna(v) else v for k, v in r.items()} for r in records
        ]
        self._problems = [
            self._problem(Kind.from_row(r), Shape(r["batch"], r["m"], r["n"], r["k"]), r["groups"])
            for r in self._rows
        ]
        self._vendor_won = vendor_won(best).tolist()
        is_served = is_verified(best) & best["declined"].isna()
        self._decides = (is_served | vendor_won(best)).tolist()

    def all(self, keys: Mapping[str, object], groups: int | None = None) -> list[Match]:
        return [
            self._match(i, exact=True) for i in self._with_groups(self._with_keys(keys), groups)
        ]

    def find(
        self,
        shape: Shape,
        keys: Mapping[str, object],
        groups: int | Sequence[int] | None,
        near: bool,
    ) -> Match:
        """Return a shape's winner, or with `near` the nearest shape's. `keys` filter by kind."""
        pool = self._with_keys(keys)
        count = len(groups) if isinstance(groups, Sequence) else groups
        same = [i for i in pool if self._problems[i].shape == shape]
        if exact := [i for i in same if count in (None, len(self._problems[i].groups))]:
            self._check_one_kind(shape, exact, by_groups=True)
            return self._match(exact[0], exact=True)
        if self._problems[pool[0]].shape == NO_SHAPE:
            raise NotTunedError("This program was tuned without shapes. Leave out the shape.")
        pool = [i for i in pool if self._problems[i].groups or not count]
        if not pool:
            raise NotTunedError("This sweep has no such problem with groups. Leave out groups.")
        if not near:
            pool.sort(key=lambda i: self._distance(shape, i))
            raise NotTunedError(
                f"{shape}{f' with {count} groups' if count else ''} was not tuned. "
                f"The nearest that were: {self._list(pool, 3)}. "
                "Ask for the nearest (--nearest), or tune this shape."
            )
        self._check_one_kind(shape, pool, by_groups=count is None)
        first = self._problems[pool[0]]
        return self._nearest(self._problem(first.kind, shape, groups or len(first.groups)), pool)

    def _nearest(self, wanted: Problem, pool: list[int]) -> Match:
        # An export declines a predicted or imported pick, so that is only a last resort.
        deciding = [i for i in pool if self._decides[i]]
        deciding = deciding or [i for i in pool if self._rows[i]["status"] in _NOT_FAILED]
        for i in sorted(deciding, key=lambda i: distance(wanted, self._problems[i])):
            if self._vendor_won[i] or self._can_run(wanted, i):
                return self._match(i, exact=False)
        raise NotTunedError(f"No winner of this sweep is known to run {wanted}. Tune this shape.")

    def _can_run(self, wanted: Problem, i: int) -> bool:
        """Say whether a row's winner can run a problem, and also the kernel that ships for it."""
        row = self._rows[i]
        tiles = [(row["family"], tile_in(row))]
        name = row["shipped_kernel"]
        is_another = name not in (None, row["kernel"])
        if is_another and (shipped := parse_kernel(name, all_families().values())):
            tiles.append((shipped.family, shipped.axes))
        return all(can_stand_in(*each, self._arch, self._problems[i], wanted) for each in tiles)

    def _with_keys(self, keys: Mapping[str, object]) -> list[int]:
        pool = [i for i, row in enumerate(self._rows) if all(row[k] == keys[k] for k in keys)]
        if not pool:
            kinds = dict.fromkeys(spelt(each.kind.keys) for each in self._problems)
            raise NotTunedError(f"This sweep has no {spelt(keys)}. It has: {'; '.join(kinds)}.")
        return pool

    def _with_groups(self, pool: list[int], groups: int | None) -> list[int]:
        if found := [i for i in pool if groups in (None, len(self._problems[i].groups))]:
            return found
        raise NotTunedError(f"This sweep has no such problem with {groups} groups.")

    def _check_one_kind(self, shape: Shape, pool: list[int], *, by_groups: bool) -> None:
        fields = [*KIND_COLUMNS, *(["groups"] if by_groups else [])]
        undecided = [key for key in fields if len({self._rows[i][key] for i in pool}) > 1]
        if "dtype" in undecided and all(
            self._rows[i]["dtype"] == self._rows[i]["out_dtype"] for i in pool
        ):
            undecided.remove("out_dtype")
        if "scales" in undecided and all(
            self._rows[i]["scales"] == self._problems[i].kind.op.usual_scales for i in pool
        ):
            undecided.remove("scales")
        if undecided:
            choices = dict.fromkeys(spelt({k: self._rows[i][k] for k in undecided}) for i in pool)
            listed = "; ".join(choices).replace(" groups=0", "")
            raise UserError(f"{shape} is ambiguous in this sweep. Add one of: {listed}.")

    def _distance(self, shape: Shape, i: int) -> float:
        tuned = self._problems[i]
        return distance(Problem(tuned.kind, shape, tuned.groups), tuned)

    def _list(self, pool: list[int], most: int) -> str:
        return "; ".join(str(self._problems[i]) for i in pool[:most])

    def _match(self, i: int, *, exact: bool) -> Match:
        row = self._rows[i]
        return Match(
            problem=str(self._problems[i]),
            exact=exact,
            kernel=row["kernel"],
            tile=tile_in(row),
            status=row["status"],
            source=row["source"],
            time_us=row["time_us"],
            vendor_won=self._vendor_won[i],
            row=dict(row),
        )

    def _problem(self, kind: Kind, shape: Shape, groups: int | Sequence[int]) -> Problem:
        """Build a problem. A count of groups stands for sizes that are as equal as can be."""
        if not (axis := self._manifest.op_record(kind.op).grouped_axis):
            return Problem(kind, shape)
        total = getattr(shape, axis)
        if not isinstance(groups, Sequence):
            groups = [(total + group) // groups for group in range(groups)]
        elif not fill(axis, sum(groups), total):
            raise UserError(f"The groups' sizes add up to {sum(groups)}, but {axis} is {total}.")
        return Problem(kind, shape, tuple(groups))
