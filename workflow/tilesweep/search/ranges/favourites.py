"""The kernels that the model expects to serve a range best, alone or together."""

import numpy as np

from tilesweep.search.candidates import Floats, Ints, ascending

_LEADERS_AT_EACH_M = 2
_TEAMS, _TEAM_SIZE = 4, 12
# A loss beyond this is no worse, since some other kernel will serve that M.
_USELESS = 0.5
_NEAR = 0.1


def favourites(times_us: Floats) -> Ints:
    """Return rows of a table of predicted times, which are infinite where a kernel can't run.

    They are the fastest at each M, and several teams with no member in common, each of which
    covers all M well.
    """
    times_us = times_us[:, np.isfinite(times_us).any(axis=0)]
    losses = np.minimum(np.log(times_us / times_us.min(axis=0, initial=np.inf)), _USELESS).round(4)
    rows = np.flatnonzero(losses.min(axis=1, initial=_USELESS) < _NEAR)
    # Kernels that the model can't tell apart count as one.
    rows = rows[np.sort(np.unique(losses[rows], axis=0, return_index=True)[1])]
    losses = losses[rows]
    # Of the equally fast at one M, the one that does best at the others.
    ranks = losses + 1e-3 * losses.mean(axis=1, keepdims=True)
    picks = [int(row) for column in ranks.T for row in ascending(column)[:_LEADERS_AT_EACH_M]]
    is_free = np.ones(len(rows), bool)
    for _ in range(_TEAMS):
        team_losses = np.full(losses.shape[1], _USELESS)
        for _ in range(min(_TEAM_SIZE, is_free.sum())):
            totals = np.minimum(losses, team_losses).sum(axis=1) + 1e-3 * losses.mean(axis=1)
            picks.append(pick := int(np.where(is_free, totals, np.inf).round(7).argmin()))
            team_losses, is_free[pick] = np.minimum(team_losses, losses[pick]), False
    return rows[np.unique(np.array(picks, np.int64))]
