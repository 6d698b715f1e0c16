"""Predicting the times of many kernels of one family on one problem."""

import numpy as np
import pandas as pd

from tilesweep.backends.ascend.model.timeline import estimate
from tilesweep.backends.ascend.model.work import count_work
from tilesweep.core.problem import Problem
from tilesweep.core.status import L2Cache
from tilesweep.families.family import Family
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import Chip

# Kernels at a time, so that the arrays of a count stay in the processor's cache.
_CHUNK = 16384


def predict_us(
    kernels: pd.DataFrame,
    problem: Problem,
    chip: Chip,
    family: Family,
    l2_cache: L2Cache = L2Cache.COLD,
) -> Floats:
    """Predict each kernel's time. `kernels` has a column for each axis."""
    starts = range(0, len(kernels), _CHUNK)
    chunks = [kernels] if len(starts) == 1 else (kernels.iloc[at : at + _CHUNK] for at in starts)
    counts = (count_work(each, problem, chip, family, l2_cache) for each in chunks)
    cycles = [estimate(work, chip).cycles for work in counts]
    return np.concatenate([np.empty(0), *cycles]) / chip.clock_mhz
