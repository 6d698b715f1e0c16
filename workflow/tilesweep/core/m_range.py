"""A range of M: one weight, and how its calls are spread over the rows that it may get."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tilesweep.core.problem import Kind, Problem, Shape

MOST_ROWS = 131_072
"""The highest M of a range. Every M of an interval is checked against its kernel's rules."""


@dataclass(frozen=True)
class Weight:
    """A problem without its M."""

    kind: Kind
    batch: int
    n: int
    k: int
    groups: int = 0

    @classmethod
    def of(cls, problem: Problem) -> "Weight":
        shape = problem.shape
        return cls(problem.kind, shape.batch, shape.n, shape.k, len(problem.groups))

    @classmethod
    def from_row(cls, row: Mapping[Any, Any]) -> "Weight":
        sizes = (int(row[name]) for name in ("batch", "n", "k", "groups"))
        return cls(Kind.from_row(row), *sizes)

    @property
    def row(self) -> dict[str, Any]:
        sizes = {"batch": self.batch, "n": self.n, "k": self.k, "groups": self.groups}
        return self.kind.row | sizes

    def shape(self, m: int) -> Shape:
        return Shape(self.batch, m, self.n, self.k)

    def describe(self, m_from: int, m_to: int) -> str:
        """Spell it as a problem is spelt, such as `1..4096x2048x1024 bf16 rc`."""
        batch = f"{self.batch}x" if self.batch > 1 else ""
        return self.kind.describe(f"{batch}{spell(m_from, m_to)}x{self.n}x{self.k}", self.groups)


def spell(m_from: int, m_to: int) -> str:
    return f"{m_from}..{m_to}" if m_to > m_from else str(m_from)


@dataclass(frozen=True)
class Calls:
    """So many calls with an M between two ends, both included. Each doubling has as many."""

    m_from: int
    m_to: int
    count: int

    def within(self, m_from: int, m_to: int) -> float:
        low, high = max(m_from, self.m_from), min(m_to, self.m_to)
        share = math.log((high + 1) / low) / math.log((self.m_to + 1) / self.m_from)
        return self.count * max(share, 0)


@dataclass(frozen=True)
class MRange:
    """All of a weight's ranges that overlap or touch, with the single values of M among them."""

    weight: Weight
    calls: tuple[Calls, ...]
    label: str = ""
    group_sizes: tuple[int, ...] = ()
    """For groups of K, which every M shares. Groups of M are drawn for each."""

    def __str__(self) -> str:
        return self.weight.describe(self.m_from, self.m_to)

    @property
    def m_from(self) -> int:
        return min(each.m_from for each in self.calls)

    @property
    def m_to(self) -> int:
        return max(each.m_to for each in self.calls)

    @property
    def count(self) -> int:
        return sum(each.count for each in self.calls)

    def share(self, m_from: int, m_to: int) -> float:
        """Return the share of its calls that have an M between these, both included."""
        return sum(each.within(m_from, m_to) for each in self.calls) / self.count

    def has(self, weight: Weight, m: int) -> bool:
        return weight == self.weight and self.m_from <= m <= self.m_to
