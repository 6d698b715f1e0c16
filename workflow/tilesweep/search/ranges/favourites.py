"""The kernels that the model expects to serve a range best, alone or together."""

import numpy as np
import pandas as pd

from tilesweep.search.candidates import Floats, Ints, ascending

_SHORTLISTED_AT_EACH_M = 400
_PLACES_FOR_LEADERS = 32
_TEAM_SIZE, _LEAST_GAIN = 16, 0.02
_FEW_VALUES = 4
# A loss beyond this is no worse, since some other kernel will serve that M.
_USELESS = 0.5
_NEAR = 0.12


def shortlisted(times_us: Floats) -> Ints:
    """Return the positions of the kernels that look good at one M."""
    first = ascending(times_us)[:_SHORTLISTED_AT_EACH_M]
    return first[: np.count_nonzero(times_us < np.exp(_NEAR) * times_us.min(initial=np.inf))]


def favourites(times_us: Floats, traits: pd.DataFrame) -> Ints:
    """Return rows of a table of predicted times, which are infinite where a kernel can't run.

    They are the fastest at some M, and teams that each cover all M well. The model may misjudge a
    whole category, so there is a team for each value of a trait that is text or has few values.
    """
    times_us = times_us[:, np.isfinite(times_us).any(axis=0)]
    if not times_us.size:
        return np.empty(0, np.int64)
    losses = np.minimum(np.log(times_us / times_us.min(axis=0)), _USELESS).round(4)
    # Of the equally fast at one M, take the one that does best at the others.
    losses += 1e-3 * losses.mean(axis=1, keepdims=True)
    picks = losses[:, :: -(-losses.shape[1] // _PLACES_FOR_LEADERS)].argmin(axis=0).tolist()
    picks += _team(losses, np.arange(len(losses)))
    for _, trait in traits.items():
        codes, values = pd.factorize(trait)
        if 1 < len(values) <= _FEW_VALUES or not pd.api.types.is_numeric_dtype(trait):
            for code in range(len(values)):
                picks += _team(losses, np.flatnonzero(codes == code))
    return np.unique(np.array(picks, np.int64))


def _team(losses: Floats, among: Ints) -> list[int]:
    """Pick rows one by one, each to lower the team's total loss most."""
    losses, least = losses[among], np.full(losses.shape[1], 2 * _USELESS)
    team: list[int] = []
    while len(team) < min(_TEAM_SIZE, len(among)):
        gains = np.maximum(least - losses, 0).sum(axis=1).round(7)
        if gains.max() < _LEAST_GAIN:
            break
        team.append(int(among[gains.argmax()]))
        least = np.minimum(least, losses[gains.argmax()])
    return team
