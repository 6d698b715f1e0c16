"""Which calls ran a tuned kernel, and why the others fell back."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass

from .export import EXPORT
from .library import Problem

_log = logging.getLogger("tilesweep_ops")
_counts: Counter[tuple[str, Problem, str | None, str | None]] = Counter()
_counting = threading.Lock()


@dataclass(frozen=True)
class Call:
    """The calls of one operator on one problem. They have a `kernel`, or else a `reason`."""

    operator: str
    op: str
    """The export's op, such as `gemm` or `quant+fp32_scales`."""
    dtype: str
    out_dtype: str
    layout: str
    """Empty if the call fell back before its layout mattered."""
    m: int
    n: int
    k: int
    groups: int
    kernel: str | None
    reason: str | None
    count: int

    def __str__(self) -> str:
        dtypes = "->".join(dict.fromkeys((self.dtype, self.out_dtype)))
        groups = f"in {self.groups} groups" if self.groups else ""
        words = self.operator, f"{self.m}x{self.n}x{self.k}", dtypes, self.layout, groups
        outcome = f"ran {self.kernel}" if self.kernel else f"fell back: {self.reason}"
        return f"{' '.join(filter(None, words))} {outcome}"


def calls() -> list[Call]:
    """Return this process's calls since `reset_calls`. A graph's replays are not counted."""
    with _counting:
        counts = list(_counts.items())
    return [Call(name, *problem, kernel, why, n) for (name, problem, kernel, why), n in counts]


def reset_calls() -> None:
    with _counting:
        _counts.clear()


def report() -> str:
    """Return `calls()` as text, under a line on what chose the kernels."""
    made = calls()
    tuned, total = sum(x.count for x in made if x.kernel), sum(x.count for x in made)
    origin = f"{EXPORT.soc}, {EXPORT.source} times, built for the {EXPORT.device}"
    lines = [f"{each.count:>8}  {each}" for each in made]
    return "\n".join([f"{tuned} of {total} calls ran a tuned kernel ({origin})", *lines])


def count(operator: str, problem: Problem, kernel: str | None, reason: str | None) -> None:
    """Count a call, and log the first of its kind."""
    key = operator, problem, kernel, reason
    with _counting:
        _counts[key] += 1
        is_first = _counts[key] == 1
    if is_first:
        _log.info("%s", Call(operator, *problem, kernel, reason, 1))
