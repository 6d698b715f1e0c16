"""The guided search: what to measure in the next round, for each of a sweep's problems.

It knows nothing of kernels or chips. docs/search.md has the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilesweep.search.batches import diverse_batch
from tilesweep.search.candidates import Candidates, History, Ints
from tilesweep.search.shortlist import shortlist, shuffled, without_twins
from tilesweep.search.surrogate import Surrogate

MAX_ROUNDS = 10
_USUAL_BATCH = 10
# A surrogate that has seen fewer of a problem's times is not trusted to stop its search.
_TIMES_TO_STOP = 12
# Under noise it takes the model's small errors for noise too, and is sure of itself too soon.
_NOISY_TIMES_TO_STOP = 24
# After so many failures and no success, chance is a better guide than the prior.
_FAILURES_TO_DOUBT = 4


@dataclass(frozen=True)
class Rules:
    budget: int
    """The most candidates that one problem tries."""
    rounds: int
    min_gain: float
    """A problem stops once the rounds left would save less than this share of its best time."""
    seed: int
    has_noise: bool = False
    """Whether a candidate's time differs from one measurement to the next."""

    @property
    def times_to_stop(self) -> int:
        return _NOISY_TIMES_TO_STOP if self.has_noise else _TIMES_TO_STOP


def rounds_for(budget: int) -> int:
    return min(max(-(-budget // _USUAL_BATCH), 2), MAX_ROUNDS, budget)


class Round:
    """One round of the search, which gives each problem its next batch.

    Ask it for the batch of each problem that hasn't stopped, always in the same order.
    """

    def __init__(self, number: int, histories: Sequence[History], rules: Rules) -> None:
        self._histories, self._rules = histories, rules
        self._rounds_left = rules.rounds - number
        self._salt = int(np.random.SeedSequence([rules.seed, number]).generate_state(1)[0])
        self._built = np.unique(np.concatenate([history.tried.ids for history in histories]))

    @cached_property
    def _surrogate(self) -> Surrogate:
        return Surrogate(self._histories)

    def batch(
        self,
        problem: int,
        candidates: Candidates,
        given: Sequence[int] = (),
        reserved: int = 0,
        patience: float = 1.0,
    ) -> Ints:
        """Return the ids to measure next, or none if the problem's search is over.

        `given` are ids that have to be among them. `reserved` of the budget is spent elsewhere.
        It takes `patience` times as many results as usual to stop early.
        """
        history = self._histories[problem]
        is_given = np.isin(candidates.ids, given)
        is_open = ~is_given & ~np.isin(candidates.ids, history.tried.ids)
        left = self._rules.budget - reserved - len(history.tried) - len(given)
        count = left // self._rounds_left
        if not len(history.tried) and not len(given):
            # A budget may be smaller than the number of rounds, and an empty batch ends the search.
            count = max(count, min(left, 1))
        if is_open.sum() <= left:
            picks = candidates.ids[is_open]
        elif count > 0:
            picks = self._choose(problem, candidates, np.flatnonzero(is_given), count, patience)
        else:
            picks = candidates.ids[:0]
        batch = np.append(np.array(given, np.int64), picks)
        self._built = np.union1d(self._built, batch)
        return batch

    def _choose(
        self, problem: int, candidates: Candidates, given: Ints, count: int, patience: float
    ) -> Ints:
        history = self._histories[problem]
        built = np.isin(candidates.ids, self._built)
        # The first of a set of twins may be just what fails, so after a failure chance picks one.
        all_ran = history.timed.all()
        order = np.argsort(~built, kind="stable") if all_ran else shuffled(candidates, self._salt)
        is_taken = np.isin(candidates.ids, np.append(history.tried.ids, candidates.ids[given]))
        taken = [history.tried[history.timed], candidates[given]]
        rows = without_twins(candidates, taken, order[~is_taken[order]], least=count)
        rows = rows[shortlist(candidates[rows], history, count, self._salt)]
        is_blind = not np.ptp(candidates.prior) or len(history.tried) >= _FAILURES_TO_DOUBT
        if is_blind and not history.timed.any():
            return candidates.ids[rows[shuffled(candidates[rows], self._salt)[:count]]]
        first = rows[:0]
        if not len(history.tried):
            # The prior's favourite comes first, and the others are measured against it.
            first = rows[np.lexsort((~built[rows], candidates.prior[rows]))[:1]]
            given, rows = np.append(given, first), rows[rows != first]

        rows = np.append(given, rows)
        belief = self._surrogate.belief(problem, candidates[rows])
        picks, gain = diverse_batch(belief, count - len(first), given=len(given), built=built[rows])
        is_worth_it = gain * self._rounds_left >= self._rules.min_gain
        if history.timed.sum() >= self._rules.times_to_stop * patience and not is_worth_it:
            return candidates.ids[:0]
        return candidates.ids[np.append(first, rows[picks])]
