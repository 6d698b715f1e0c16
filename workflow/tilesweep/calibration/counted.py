"""Predicting the same cases under many calibrations."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.timeline import estimate
from tilesweep.backends.ascend.model.work import Work, count_work, joined
from tilesweep.calibration.cases import Case
from tilesweep.core.problem import Problem
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import find_chip
from tilesweep.hardware.constants import Calibration


class Counted:
    """Counts each case's work once, by chip, so that it can be priced under many calibrations."""

    def __init__(self, cases: Sequence[Case]) -> None:
        alike: dict[tuple[str, str, Problem, str], list[int]] = defaultdict(list)
        for index, case in enumerate(cases):
            alike[case.chip.name, case.family.name, case.problem, case.l2_cache].append(index)
        rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        parts: dict[tuple[str, str], list[Work]] = defaultdict(list)
        for indices in alike.values():
            case, tiles = cases[indices[0]], pd.DataFrame([cases[i].tile for i in indices])
            chip = case.chip.arch, case.chip.name
            rows[chip] += indices
            work = count_work(tiles, case.problem, case.chip, case.family, case.l2_cache)
            parts[chip].append(work)
        self._count = len(cases)
        self._by_chip = {chip: (np.array(rows[chip]), joined(parts[chip])) for chip in rows}

    def predict_us(self, calibration: Calibration | None = None) -> Floats:
        times = np.empty(self._count)
        for (arch, soc), (rows, work) in self._by_chip.items():
            chip = find_chip(arch, soc, calibration)
            times[rows] = estimate(work, chip).cycles / chip.clock_mhz
        return times
