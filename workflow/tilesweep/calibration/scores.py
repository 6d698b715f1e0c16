"""How well predictions match measured times."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.families.tile_use import Floats

# A ranking of fewer says next to nothing.
_FEWEST_RANKED = 5


@dataclass(frozen=True)
class Score:
    rows: int
    median_error: float
    """As a share of the measured time."""
    spearman: float
    """NaN where there is no ranking to speak of."""


def score(predicted_us: Floats, measured_us: Floats) -> Score:
    ranks = pd.DataFrame({"predicted": predicted_us.round(3), "measured": measured_us}).rank()
    is_ranked = len(ranks) >= _FEWEST_RANKED and (ranks.nunique() > 1).all()
    return Score(
        rows=len(ranks),
        median_error=float(np.median(np.abs(predicted_us / measured_us - 1))),
        spearman=ranks["predicted"].corr(ranks["measured"]) if is_ranked else math.nan,
    )
