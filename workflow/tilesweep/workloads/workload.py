"""A workload as it was read: problems, how often each runs, and what was left out."""

from collections import Counter
from dataclasses import dataclass, field

from tilesweep.core.m_range import Calls
from tilesweep.core.problem import Problem


@dataclass(frozen=True)
class Usage:
    """How a workload uses one problem."""

    count: int
    label: str = ""
    """What the user's file calls it. It is any text at all, so never code, markup or a path."""
    profile_us: float | None = None
    """The mean time of one call in the user's profile."""
    ranges: tuple[Calls, ...] = ()
    """Those of its calls that are spread over a range of M, which ends at the problem's."""

    def calls(self, m: int) -> tuple[Calls, ...]:
        """Return its ranges, and then any calls that have just the problem's M."""
        exact = self.count - sum(each.count for each in self.ranges)
        return (*self.ranges, Calls(m, m, exact)) if exact else self.ranges


@dataclass(frozen=True)
class Workload:
    kind: str
    """In words, such as "Ascend profile"."""
    usages: dict[Problem, Usage]
    skipped: Counter[str] = field(default_factory=Counter)
    """How many rows were left out, by the reason."""
    notes: list[str] = field(default_factory=list)
    """What had to be assumed."""
