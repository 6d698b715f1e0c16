"""Breaks one kernel's predicted time down by resource, for `tilesweep explain`."""

from dataclasses import dataclass

import pandas as pd

from tilesweep.backends.ascend.model.timeline import estimate
from tilesweep.backends.ascend.model.work import count_work
from tilesweep.core.problem import Problem
from tilesweep.core.status import L2Cache
from tilesweep.families.family import Family
from tilesweep.hardware.chip import Chip


@dataclass(frozen=True)
class Explanation:
    time_us: float
    launch_us: float
    busy_us: dict[str, float]
    """By resource, the busiest first."""
    roofline_us: dict[str, float]
    """What no kernel can beat: the cube units at their peak, and fetching what L2 lacks."""
    resident: float
    """The share of the inputs that L2 has at the start."""
    busy_cores: int
    blocks: int
    """On the busiest core."""
    straddling: list[str]
    """The matrices whose rows lose time by starting inside a burst."""
    short_rows: list[str]
    """Those whose requests are at most half full."""


def explain_time(
    tile: dict[str, int],
    problem: Problem,
    chip: Chip,
    family: Family,
    l2_cache: L2Cache = L2Cache.COLD,
) -> Explanation:
    work = count_work(pd.DataFrame([tile]), problem, chip, family, l2_cache)
    found = estimate(work, chip)
    busy_us = {name: float(cycles[0]) / chip.clock_mhz for name, cycles in found.busy.items()}
    launch_us = busy_us.pop("launch")
    missed = float(work.missed[0])
    peak_macs = chip.cube_cores * chip.macs_per_cycle(problem.kind.dtype)
    least_cycles = {
        "cube": problem.flops / 2 / peak_macs,
        "hbm": problem.read_bytes * missed / chip.hbm_bytes_per_cycle,
    }
    traffic = {"A": work.a.traffic, "B": work.b.traffic, "the output": work.output}
    straddling = [
        name for name, each in traffic.items() if each.straddles[0] > each.requests[0] / 20
    ]
    return Explanation(
        time_us=float(found.cycles[0]) / chip.clock_mhz,
        launch_us=launch_us,
        busy_us=dict(sorted(busy_us.items(), key=lambda each: -each[1])),
        roofline_us={name: cycles / chip.clock_mhz for name, cycles in least_cycles.items()},
        resident=1 - missed,
        busy_cores=int(work.share.busy_cores[0]),
        blocks=round(work.share.blocks[0]),
        straddling=straddling,
        short_rows=[
            name
            for name, each in traffic.items()
            if name not in straddling and each.bytes[0] <= each.requests[0] * chip.burst_bytes / 2
        ],
    )
