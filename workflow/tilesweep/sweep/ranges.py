"""Gathering a sweep's ranges of M, and choosing the values of M that stand for each."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tilesweep.core.m_range import Calls, MRange, Weight
from tilesweep.core.problem import Problem
from tilesweep.workloads.groups import problem_of
from tilesweep.workloads.workload import Usage

# Every tile has a multiple of this many rows, so a kernel's time jumps only after such an M.
_FRACTAL = 16
_CELLS_A_DOUBLING = 256
_MOST_OWN_CELLS = 96
_ANCHORS_APART = 3
# Fewer rows than this all run alike, so they get no anchors of their own.
_FEW_ROWS = 8


@dataclass(frozen=True)
class Cell:
    """Neighbouring values of M that always get the same kernel. An interval is a run of cells."""

    m_from: int
    m_to: int

    @property
    def probes(self) -> tuple[int, ...]:
        """The values of M at which it may be timed: its start, and its end if that is far.

        They are odd, so that no kernel looks good by alignment.
        """
        first, last = self.m_from | 1, (self.m_to - 3) | 1
        is_wide = self.m_to - self.m_from >= min(_FRACTAL, self.m_from // _FRACTAL)
        return (first, last) if is_wide and first < last else (min(first, self.m_to),)


def cells_of(m_range: MRange) -> list[Cell]:
    """Cut a range where tiles may end, and around the sizes that have most calls."""
    heaviest = sorted(m_range.calls, key=lambda each: -each.count)[:_MOST_OWN_CELLS]
    ends = {m for each in heaviest for m in (each.m_from - 1, each.m_to)}
    ends |= set(itertools.takewhile(lambda m: m < m_range.m_to, _usual_ends()))
    inside = sorted(m for m in ends if m_range.m_from <= m < m_range.m_to)
    edges = [m_range.m_from - 1, *inside, m_range.m_to]
    return [Cell(before + 1, last) for before, last in itertools.pairwise(edges)]


def _usual_ends() -> Iterator[int]:
    m = 1
    while True:
        yield m
        doubling = 1 << (m.bit_length() - 1)
        m += max(min(m, _FRACTAL), doubling // _CELLS_A_DOUBLING)


def anchors_of(m_range: MRange) -> list[int]:
    """Return the values of M at which all kernels compete: one for each factor of about 3.

    Each is in the middle of its stretch, or else is the size there that has most calls.
    """
    low = min(max(m_range.m_from, _FEW_ROWS), m_range.m_to)
    count = max(round(math.log(m_range.m_to / low, _ANCHORS_APART)), 1)
    marks = [low * (m_range.m_to / low) ** (step / count / 2) for step in range(2 * count + 1)]
    cells, anchors = cells_of(m_range), []
    for start, middle, end in zip(marks[::2], marks[1::2], marks[2::2], strict=False):
        sizes = [x for x in cells if x.m_from == x.m_to and start <= x.m_to <= end]
        around = next(x for x in cells if x.m_to >= round(middle))
        heaviest = max([around, *sizes], key=lambda x: round(m_range.share(x.m_from, x.m_to), 2))
        anchors.append(heaviest.probes[-1])
    return list(dict.fromkeys(anchors))


def problem_at(m_range: MRange, m: int, seed: int) -> Problem:
    weight = m_range.weight
    groups = list(m_range.group_sizes) or weight.groups
    return problem_of(weight.kind, weight.shape(m), groups, seed, m_range.used_rows(m))


def gather_ranges(usages: Mapping[Problem, Usage]) -> dict[Problem | MRange, Usage]:
    """Join each weight's ranges that overlap or touch, and the single sizes inside them.

    Other problems stay as they are. A range takes the place of the first that it has.
    """
    ranged = {Weight.of(problem) for problem, usage in usages.items() if usage.ranges}
    by_weight: dict[Weight, list[Problem]] = {}
    for problem in usages if ranged else ():
        if (weight := Weight.of(problem)) in ranged:
            by_weight.setdefault(weight, []).append(problem)
    joined: dict[Problem, MRange] = {}
    for weight, problems in by_weight.items():
        for span in _spans([calls for each in problems for calls in usages[each].ranges]):
            inside = [each for each in problems if span.m_from <= each.shape.m <= span.m_to]
            calls = tuple(x for each in inside for x in usages[each].calls(each.shape.m))
            first = next(each for each in inside if usages[each].ranges)
            sizes = first.groups if weight.kind.op.grouped_axis == "k" else ()
            own = MRange(weight, calls, usages[first].label, sizes, first.used_rows / first.shape.m)
            joined |= dict.fromkeys(inside, own)
    gathered: dict[Problem | MRange, Usage] = {}
    for problem, usage in usages.items():
        whole = joined.get(problem)
        gathered[whole or problem] = Usage(whole.count, whole.label) if whole else usage
    return gathered


def _spans(ranges: list[Calls]) -> list[Calls]:
    spans: list[Calls] = []
    for each in sorted(ranges, key=lambda each: each.m_from):
        if spans and each.m_from <= spans[-1].m_to + 1:
            spans[-1] = replace(spans[-1], m_to=max(spans[-1].m_to, each.m_to))
        else:
            spans.append(each)
    return spans
