"""One round of `search=guided`: the search's batches, and what a sweep needs besides."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.search.candidates import History
from tilesweep.search.guided import Round, Rules, rounds_for
from tilesweep.stages.planning.contenders import PICK_COLUMNS, Contenders
from tilesweep.stages.planning.features import Features, opening_defaults
from tilesweep.sweep.sweep import Sweep

_NO_PICKS = pd.DataFrame({"predicted_us": np.empty(0), "baseline_only": np.empty(0, bool)})


def guided_round(
    contenders: Contenders, sweep: Sweep, number: int, rows: pd.DataFrame
) -> tuple[list[pd.DataFrame], bool]:
    """Return each problem's picks, and whether this is the last round. `rows` are the earlier."""
    planner = _Planner(contenders, sweep, number, rows.set_index("kernel_id"))
    chosen = [planner.picks(index) for index in range(len(sweep.problems))]
    return chosen, not planner.goes_on


class _Planner:
    def __init__(
        self, contenders: Contenders, sweep: Sweep, number: int, rows: pd.DataFrame
    ) -> None:
        self._contenders, self._sweep, self._number = contenders, sweep, number
        self.goes_on = False
        settings, families = sweep.settings, sweep.selection.families.values()
        self._features = Features.of(
            sweep.backend, contenders.catalogue.axes, families, has_prior=settings.prior == "model"
        )
        self._broken = rows.index[rows["status"] == Status.COMPILE_FAILED].unique()
        rows = rows[~rows["baseline_only"] & (rows["status"] != Status.NOT_BUILT)]
        self._going = set(rows.loc[rows["round"] == number - 1, "problem"])
        self._histories = self._histories_in(rows)
        rounds = rounds_for(settings.budget)
        self._rules = Rules(
            settings.budget, rounds, settings.min_gain, settings.seed, sweep.device.has_noise
        )
        self._round = Round(number, self._histories, self._rules)
        self._only_round = Round(0, self._histories, replace(self._rules, rounds=1))

    def picks(self, index: int) -> pd.DataFrame:
        if self._number == 0:
            return self._opening(index)[PICK_COLUMNS]
        if index not in self._going or not self._has_room(index, 0):
            return _NO_PICKS
        families, runs = self._contenders.searched(index)
        if not runs:
            return _NO_PICKS
        kernels = self._contenders.predicted(index, families)
        pool = kernels[~kernels["baseline_only"] & ~kernels.index.isin(self._broken)]
        return self._batch(index, pool, [])[PICK_COLUMNS]

    def _opening(self, index: int) -> pd.DataFrame:
        families, runs = self._contenders.searched(index)
        kernels = self._contenders.predicted(index, families)
        pool = kernels[~kernels["baseline_only"]]
        given = opening_defaults(pool, self._sweep.tasks[index].budget.kernels)
        winner = self._contenders.catalogue.earlier_winners.get(index, -1)
        if winner in pool.index and winner not in given:
            given.append(winner)
        batch = self._batch(index, pool, given) if runs else self._by_model(index, pool, given)
        # The baseline is the best of all default tiles, also of those that the budget leaves out.
        left_out = pool[pool["default"] & runs].drop(batch.index, errors="ignore")
        outside = self._contenders.outside_baselines(kernels)
        return pd.concat([batch, outside, left_out.assign(baseline_only=True)])

    def _by_model(self, index: int, pool: pd.DataFrame, given: list[int]) -> pd.DataFrame:
        """Spend the whole budget at once, for a problem with no times to learn from."""
        features = replace(self._features, has_prior=True)
        candidates = features.candidates(pool, self._sweep.problems[index])
        return pool.loc[self._only_round.batch(index, candidates, given, self._withheld(index))]

    def _batch(self, index: int, pool: pd.DataFrame, given: list[int]) -> pd.DataFrame:
        task = self._sweep.tasks[index]
        candidates = self._features.candidates(pool, task.problem)
        withheld, patience = self._withheld(index), task.budget.patience
        batch = self._round.batch(index, candidates, given, withheld, patience)
        tried = np.append(self._histories[index].tried.ids, batch)
        if len(batch) and self._has_room(index, len(batch)) and not pool.index.isin(tried).all():
            self.goes_on = self._number + 1 < self._rules.rounds
        return pool.loc[batch]

    def _withheld(self, index: int) -> int:
        """Return how much of the sweep's budget a workload's lighter problem doesn't get."""
        return self._rules.budget - self._sweep.tasks[index].budget.kernels

    def _has_room(self, index: int, more: int) -> bool:
        return len(self._histories[index].tried) + more < self._sweep.tasks[index].budget.kernels

    def _histories_in(self, rows: pd.DataFrame) -> list[History]:
        """Return what each problem has tried, less earlier winners from outside the space."""
        catalogue, guests = self._contenders.catalogue, self._contenders.guests
        rows = rows[~catalogue.is_outside(rows.index.to_numpy()) | rows.index.isin(guests)]
        tried = catalogue.table(rows.index).assign(
            problem=rows["problem"].to_numpy(),
            predicted_us=rows["predicted_us"].to_numpy(),
            time_us=rows["time_us"].where(rows["status"] == Status.OK).to_numpy(),
        )
        by_problem = dict(list(tried.groupby("problem")))
        return [
            self._features.history(by_problem.get(index, tried.iloc[:0]), problem)
            for index, problem in enumerate(self._sweep.problems)
        ]
