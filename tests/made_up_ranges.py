"""Sweeps with ranges of M and made-up times, which are simple enough to work with by hand."""

from dataclasses import dataclass

import pandas as pd

from made_up import made_up_rows, write_sweep
from support import kernel, kind, problem
from tilesweep.core.m_range import Calls, MRange, Weight
from tilesweep.families.tiling import tile
from tilesweep.results.winners import pick_winners
from tilesweep.store.intervals import Interval

WEIGHT = Weight(kind(), 1, 64, 64)
ANCHOR = 9
KERNELS = {
    name: kernel(tile(m, 16, 64, l0_k=64)) for name, m in zip("abcd", (16, 32, 48, 64), strict=True)
}
VENDOR_WON = "the vendor's operator was not beaten"


@dataclass(frozen=True)
class Span:
    """An interval. `what` is a key of KERNELS, or else why it is declined."""

    m_from: int
    m_to: int
    what: str
    us: float = 10
    us_a_row: float = 0
    speedup: float | None = 2
    vendor_speedup: float | None = None

    @property
    def m_inside(self):
        return (self.m_from + self.m_to) // 2

    def time_us(self, m):
        return self.us + self.us_a_row * m


def write_ranges(folder, *ranges, extra=(), anchor="ok", source="emulated", label="", **manifest):
    """Write a fixed shape, with 5 calls of 20 us, and a range of 100 calls for each list of Spans.

    The first range is of WEIGHT, and each other doubles N. `extra` has more trials of the first,
    as (M, key of KERNELS, time or status). Anchors take 1,000 us, or have the status `anchor`.
    """
    weights = [Weight(WEIGHT.kind, 1, WEIGHT.n << place, WEIGHT.k) for place in range(len(ranges))]
    problems = [problem(8, 8, 8), *(problem(ANCHOR, each.n, each.k) for each in weights)]
    trials = [
        (problems[0], "a", 20),
        *((each, "d", 1000 if anchor == "ok" else anchor) for each in problems[1:]),
    ]
    trials += [(problem(m, WEIGHT.n, WEIGHT.k), name, outcome) for m, name, outcome in extra]
    m_ranges, intervals = [], []
    for weight, spans in zip(weights, ranges, strict=True):
        m_ranges.append(MRange(weight, (Calls(spans[0].m_from, spans[-1].m_to, 100),), label))
        intervals += [_interval(each, m_ranges[-1], source) for each in spans]
        trials += [
            (problem(m, weight.n, weight.k), each.what, each.time_us(m))
            for each in spans
            if each.what in KERNELS
            for m in dict.fromkeys([each.m_from, each.m_inside, each.m_to])
        ]
    rows = rows_of(trials, source)
    searched = rows[rows["problem"] < len(problems)]
    best = pick_winners(searched, pd.Series(30.0, range(len(problems))))
    best = best.assign(count=[5] + [100] * len(ranges), label=label or None)
    folder.mkdir(exist_ok=True)
    return write_sweep(folder, problems, rows, best, intervals, ranges=m_ranges, **manifest)


def _interval(span, m_range, source):
    ends, own = (span.m_from, span.m_to), KERNELS.get(span.what)
    fields = {"share": m_range.share(*ends), "source": source, "label": m_range.label or None}
    if own or span.what == VENDOR_WON:
        time_us = span.time_us(span.m_inside)
        fields |= {"m_inside": span.m_inside, "time_us": time_us, "vendor_won": not own}
        fields["baseline_us"] = span.speedup and span.speedup * time_us
        fields["vendor_us"] = span.vendor_speedup and span.vendor_speedup * time_us
    return Interval(m_range.weight, *ends, own, None if own else span.what, **fields)


def rows_of(trials, source):
    problems = list(dict.fromkeys(each for each, _, _ in trials))
    by_kernel = made_up_rows(problems[:1], len(KERNELS), source).set_index("kernel", drop=False)
    rows = [
        by_kernel.loc[KERNELS[name].name].to_dict()
        | vars(each.shape)
        | {"problem": problems.index(each), "predicted_us": 12.0}
        | (
            {"status": outcome, "detail": f"made-up {outcome}", "time_us": None}
            if isinstance(outcome, str)
            else {"time_us": float(outcome)}
        )
        for each, name, outcome in trials
    ]
    device = {"measured": "npu", "emulated": "emulator"}.get(source)
    return (
        pd.DataFrame(rows)
        .assign(device=device)
        .sort_values("problem", kind="stable", ignore_index=True)
    )
