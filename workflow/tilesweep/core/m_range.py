"""A range of M: one weight, and how its calls are spread over the rows that it may get."""

import math
import re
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


def looks_like_range(text: str) -> bool:
    """Say whether text is meant as a range, also if it is spelt wrongly, as 1-64 is."""
    return ".." in text or bool(re.fullmatch(r"\d+\s*([-:~\u2013\u2026]|to)\s*\d+", text.strip()))


def parse_range(text: str) -> tuple[int, int]:
    """Return both ends of text such as 1..4096. Raises ValueError."""
    if not (ends := re.fullmatch(r"\s*([0-9]{1,20})\s*\.\.\s*([0-9]{1,20})\s*", text)):
        raise ValueError("write a range as two whole numbers with two dots, such as 1..4096")
    m_from, m_to = int(ends[1]), int(ends[2])
    if not 1 <= m_from <= m_to <= MOST_ROWS:
        raise ValueError(f"a range goes upwards, from at least 1 to at most {MOST_ROWS}")
    return m_from, m_to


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
    used_share: float = 1
    """For groups of M, the share of each M's rows that they use."""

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

    def used_rows(self, m: int) -> int:
        return max(round(m * self.used_share), 1)

    def has(self, weight: Weight, m: int) -> bool:
        return weight == self.weight and self.m_from <= m <= self.m_to
