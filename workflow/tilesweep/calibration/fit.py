"""Fitting the constants to measured times.

A series is one group's times for one problem and state of L2. Its times share a card, a timer and
a day, so their common level counts as one observation and only their differences count row by row.
Each constant stays near where it starts unless the times call for more.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import least_squares

from tilesweep.calibration.counted import Counted
from tilesweep.calibration.timings import TimedCase
from tilesweep.families.tile_use import Floats
from tilesweep.hardware.chip import architectures, constants_of, core_version, starting_values
from tilesweep.hardware.constants import Calibration, Constants, priors

# The errors to expect, as standard deviations of logarithms.
_WITHIN_SERIES, _OF_LEVEL, _OF_LEVEL_ON_UNKNOWN_CHIP = 0.04, 0.05, 0.3
# Timers differ in how much of a launch they count, which matters most for short kernels.
_OF_TIMER_US = 2
# In standard deviations. The step is wide enough to see past the corners where pipes take turns.
_STEP, _FARTHEST = 0.05, 6
_REWEIGHTINGS = 5
# What was measured precisely on one card may be otherwise on the user's.
_LEAST_DOUBT_OF_ANOTHER_CARD = 0.25


def fit(timings: Sequence[TimedCase], *, from_scratch: bool = False) -> Calibration:
    """Return constants for each arch that has the same cores as one that was timed."""
    calibration: Calibration = {}
    for version in sorted({each.case.chip.core_version for each in timings}):
        archs = [arch for arch in architectures() if core_version(arch) == version]
        own = [each for each in timings if each.case.chip.core_version == version]
        start = starting_values(archs[0]) if from_scratch else constants_of(archs[0])
        doubts = np.array([priors(version)[name].doubt for name in start])
        doubts = doubts if from_scratch else np.maximum(doubts, _LEAST_DOUBT_OF_ANOTHER_CARD)
        calibration |= dict.fromkeys(archs, _fit_core(own, archs, start, doubts))
    return calibration


def _fit_core(
    timings: Sequence[TimedCase], archs: Sequence[str], start: Constants, doubts: Floats
) -> Constants:
    counted = Counted([each.case for each in timings])
    observed = np.log([each.time_us for each in timings])
    keys = pd.Series(
        [(x.group, x.case.chip.name, x.case.problem, x.case.l2_cache) for x in timings]
    )
    series, _ = pd.factorize(keys)
    sizes = np.bincount(series)
    knows_chip = np.bincount(series, [each.case.knows_chip for each in timings]) == sizes
    of_timer = _OF_TIMER_US / np.exp(np.bincount(series, observed) / sizes)
    level_error = np.hypot(np.where(knows_chip, _OF_LEVEL, _OF_LEVEL_ON_UNKNOWN_CHIP), of_timer)

    def constants(moves: Floats) -> Constants:
        values = np.array(list(start.values())) * np.exp(doubts * moves)
        return dict(zip(start, values.tolist(), strict=True))

    def residuals(moves: Floats) -> Floats:
        errors = np.log(counted.predict_us(dict.fromkeys(archs, constants(moves)))) - observed
        levels = _levels(errors, series)
        within = (errors - levels[series]) / _WITHIN_SERIES
        return np.concatenate([_cauchy_scaled(levels / level_error), _cauchy_scaled(within), moves])

    def slopes(moves: Floats) -> Floats:
        steps = _STEP * np.eye(len(moves))
        rises = [residuals(moves + step) - residuals(moves - step) for step in steps]
        return np.stack(rises, axis=1) / (2 * _STEP)

    bounds = -_FARTHEST, _FARTHEST
    best = least_squares(residuals, np.zeros(len(start)), slopes, bounds, ftol=1e-5, max_nfev=60)
    return {name: float(f"{value:.3g}") for name, value in constants(best.x).items()}


def _levels(errors: Floats, series: NDArray[np.intp]) -> Floats:
    """Return each series' mean error, in which rows far from the others count for little."""
    weights = np.ones_like(errors)
    for _ in range(_REWEIGHTINGS):
        levels = np.bincount(series, weights * errors) / np.bincount(series, weights)
        weights = 1 / (1 + ((errors - levels[series]) / _WITHIN_SERIES) ** 2 / 4)
    return levels


def _cauchy_scaled(errors: Floats) -> Floats:
    """Scale errors so that their squares sum to a Cauchy loss, which a wrong row can't drag."""
    scaled: Floats = np.sign(errors) * np.sqrt(4 * np.log1p(errors**2 / 4))
    return scaled
