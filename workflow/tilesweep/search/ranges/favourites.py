"""The kernels that the model expects to serve a range best, alone or together."""

import numpy as np
import pandas as pd

from tilesweep.search.candidates import Floats, Ints, ascending

_LEADERS_AT_EACH_M = 2
_TEAM_SIZE = 12
_FEW_VALUES = 4
# A loss beyond this is no worse, since some other kernel will serve that M.
_USELESS = 0.5
_NEAR = 0.12


def favourites(times_us: Floats, traits: pd.DataFrame) -> Ints:
    """Return rows of a table of predicted times, which are infinite where a kernel can't run.

    They are the fastest at each M, and teams that each cover all M well. The model may misjudge a
    whole category, so there is a team for each value of a trait that is text or has few values.
    """
    times_us = times_us[:, np.isfinite(times_us).any(axis=0)]
    losses = np.minimum(np.log(times_us / times_us.min(axis=0, initial=np.inf)), _USELESS).round(4)
    rows = np.flatnonzero(losses.min(axis=1, initial=_USELESS) < _NEAR)
    # Of the equally fast at one M, take the one that does best at the others.
    losses = losses[rows] + 1e-3 * losses[rows].mean(axis=1, keepdims=True)
    picks = [row for column in losses.T for row in ascending(column)[:_LEADERS_AT_EACH_M]]
    picks += _team(losses, np.arange(len(rows)))
    for _, trait in traits.iloc[rows].items():
        codes, values = pd.factorize(trait)
        if 1 < len(values) <= _FEW_VALUES or not pd.api.types.is_numeric_dtype(trait):
            picks += [
                x for at in range(len(values)) for x in _team(losses, np.flatnonzero(codes == at))
            ]
    return rows[np.unique(np.array(picks, np.int64))]


def _team(losses: Floats, among: Ints) -> list[int]:
    """Pick rows one by one, each to lower the team's total loss most."""
    losses, team = losses[among], []
    least = np.full(losses.shape[1], 2 * _USELESS)
    while len(team) < min(_TEAM_SIZE, len(among)):
        gains = np.maximum(least - losses, 0).sum(axis=1).round(7)
        if gains.max() < 0.01:
            break
        team.append(pick := int(gains.argmax()))
        least = np.minimum(least, losses[pick])
    return among[team].tolist()
