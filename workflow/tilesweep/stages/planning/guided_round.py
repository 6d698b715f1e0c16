"""One round of `search=guided`: the search's batches, and what a sweep needs besides."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tilesweep.core.status import Status
from tilesweep.search.candidates import History
from tilesweep.search.guided import Round, Rules, rounds_for
from tilesweep.stages.planning.catalogue import PICK_COLUMNS, Catalogue
from tilesweep.stages.planning.features import Features, opening_defaults
from tilesweep.sweep.sweep import Sweep


def guided_round(
    catalogue: Catalogue, sweep: Sweep, number: int, rows: pd.DataFrame
) -> tuple[list[pd.DataFrame], bool]:
    """Return each problem's picks, and whether this is the last round. `rows` are the earlier."""
    planner = _Planner(catalogue, sweep, number, rows)
    chosen = [planner.picks(index) for index in range(len(sweep.problems))]
    return chosen, not planner.goes_on


@dataclass(frozen=True)
class _Scope:
    """What is searched for one problem."""

    problem: int
    families: set[str]
    runs: bool
    reserved: int
    """Rows for the families that can't be built, which each show the model's pick."""
    tries: int
    """What they leave of the problem's budget."""


class _Planner:
    def __init__(self, catalogue: Catalogue, sweep: Sweep, number: int, rows: pd.DataFrame) -> None:
        self._catalogue, self._sweep, self._number = catalogue, sweep, number
        self.goes_on = False
        self._features = Features.of(
            sweep.backend,
            catalogue.axes,
            sweep.selection.families.values(),
            has_prior=sweep.settings.prior == "model",
        )

        number_of = catalogue.numbers(list(rows["kernel"].unique()))
        rows = rows.set_axis(pd.Index([number_of[name] for name in rows["kernel"]], dtype=np.int64))
        self._broken = rows.index[rows["status"] == Status.COMPILE_FAILED].unique()
        rows = rows[~rows["reference"] & (rows["status"] != Status.NOT_BUILT)]
        self._going = set(rows.loc[rows["round"] == number - 1, "problem"])
        self._histories = self._histories_in(rows)

        self._rules = Rules(
            sweep.settings.budget,
            rounds_for(sweep.settings.budget),
            sweep.settings.min_gain,
            sweep.settings.seed,
        )
        self._round = Round(number, self._histories, self._rules)
        self._only_round = Round(0, self._histories, replace(self._rules, rounds=1))

    def picks(self, index: int) -> pd.DataFrame:
        scope = self._scope(index)
        if self._number == 0:
            return self._opening(scope)[PICK_COLUMNS]
        if index not in self._going or not scope.runs or not self._has_room(scope, 0):
            return self._catalogue.kernels.iloc[:0].assign(predicted_us=np.nan)[PICK_COLUMNS]
        kernels = self._catalogue.serving(self._sweep.problems[index], scope.families)
        pool = kernels[~kernels["reference"] & ~kernels.index.isin(self._broken)]
        return self._batch(scope, pool, [])[PICK_COLUMNS]

    def _scope(self, index: int) -> _Scope:
        sweep = self._sweep
        families = self._catalogue.families(sweep.problems[index])
        legal = {name for name, kernels in families.items() if not kernels["reference"].all()}
        buildable = legal & set(sweep.toolchains)
        searched = buildable or legal
        budget, runs = (
            sweep.tasks[index].budget.kernels,
            bool(buildable) and sweep.device.runs_kernels,
        )
        reserved = min(len(legal - searched), budget // 4)
        return _Scope(index, searched, runs, reserved, budget - reserved)

    def _opening(self, scope: _Scope) -> pd.DataFrame:
        kernels = self._catalogue.serving(self._sweep.problems[scope.problem])
        legal, searched = ~kernels["reference"], kernels["family"].isin(scope.families)
        pool, others = kernels[legal & searched], kernels[legal & ~searched]
        leaders = others.groupby("family", observed=True)["predicted_us"].idxmin()
        unbuilt = kernels.loc[leaders].nsmallest(scope.reserved, "predicted_us")

        given = opening_defaults(pool, scope.tries)
        winner = self._catalogue.winners.get(scope.problem, -1)
        if winner in pool.index and winner not in given:
            given.append(winner)
        batch = self._batch(scope, pool, given)
        # The baseline is the best of all default tiles, also of those that the budget leaves out.
        left_out = pool[pool["default"] & scope.runs].drop(batch.index, errors="ignore")
        references = self._catalogue.references(kernels), left_out.assign(reference=True)
        return pd.concat([batch, unbuilt, *references])

    def _batch(self, scope: _Scope, pool: pd.DataFrame, given: list[int]) -> pd.DataFrame:
        problem, effort = (
            self._sweep.problems[scope.problem],
            self._sweep.tasks[scope.problem].budget,
        )
        withheld = self._sweep.settings.budget - scope.tries
        if not scope.runs:
            # With nothing to learn from, one round does it all, and only the model can guide it.
            candidates = replace(self._features, has_prior=True).candidates(pool, problem)
            return pool.loc[self._only_round.batch(scope.problem, candidates, given, withheld)]

        candidates = self._features.candidates(pool, problem)
        batch = self._round.batch(scope.problem, candidates, given, withheld, effort.patience)
        tried = np.append(self._histories[scope.problem].tried.ids, batch)
        if len(batch) and self._has_room(scope, len(batch)) and not pool.index.isin(tried).all():
            self.goes_on = self._number + 1 < self._rules.rounds
        return pool.loc[batch]

    def _has_room(self, scope: _Scope, more: int) -> bool:
        return len(self._histories[scope.problem].tried) + more < scope.tries

    def _histories_in(self, rows: pd.DataFrame) -> list[History]:
        """Earlier winners from outside the space are left out, as they are from the budget."""
        tried = self._catalogue.kernels.loc[rows.index].assign(
            problem=rows["problem"].to_numpy(),
            predicted_us=rows["predicted_us"].to_numpy(),
            time_us=rows["time_us"].where(rows["status"] == Status.OK).to_numpy(),
        )
        tried = tried[~tried["reference"] | tried.index.isin(self._catalogue.guests)]
        by_problem = dict(list(tried.groupby("problem")))
        return [
            self._features.history(by_problem.get(index, tried.iloc[:0]), problem)
            for index, problem in enumerate(self._sweep.problems)
        ]
