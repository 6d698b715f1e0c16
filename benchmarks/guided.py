"""How near the guided search gets to the exhaustive best, on the emulator's recorded times.

The problems of one chip are searched together, as one sweep. The emulator and the model read the
same constants, so it is all done again with the emulator's moved, and with noise on what the search
sees. Its pick is then the second look's winner, and the score is that one's time without noise.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from emulated import Recorded, moved, recorded
from harness import report
from tilesweep.backends.ascend.backend import Ascend
from tilesweep.core.measurement import Measurement
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.core.status import Status
from tilesweep.measure.cards.race import MOST_TIMINGS, challengers_of, race
from tilesweep.measure.cards.second_look import PASSES, near_ties
from tilesweep.search.guided import Round, Rules, rounds_for
from tilesweep.stages.planning.contenders import with_predictions
from tilesweep.stages.planning.features import Features, opening_defaults
from tilesweep.store.columns import axes_of

MEAN_TARGET, WORST_TARGET = 1, 3
MOST_SHARE, MOST_TRIES = 0.03, 64
NOISE = 0.02
SEEDS = (1, 2)
"""Each moves the constants another way, and draws other noise."""
FIRST_OTHER_DRAW = 1000
HEADING = (
    f"  {'% slower than the best':<38}  mean  worst  over 3  tries  most  built  retimed  most"
)


@dataclass(frozen=True)
class Case:
    name: str
    problem: Problem
    chip: str
    kernels: pd.DataFrame
    """With `predicted_us`, `true_us`, and the `time_us` that the search sees."""
    noise: float
    seed: int
    factors: np.ndarray
    """By pass and kernel, the noise of a second look's first passes. `seed` draws the rest."""

    @property
    def budget(self) -> int:
        return min(int(MOST_SHARE * len(self.kernels)), MOST_TRIES)

    def row(self, tried: pd.DataFrame, built: float) -> dict[str, object]:
        """Say by what percentage each way to pick among the tried is slower than the best."""
        timed = tried.dropna(subset="time_us").set_index("kernel")
        excess = 100 * (timed["true_us"] / self.kernels["true_us"].min() - 1)
        winner, timings = self._second_look(timed["time_us"])
        picks = {
            "pick": excess[winner],
            "first": excess[timed["time_us"].idxmin()],
            "tried": excess.min(),
        }
        return picks | {"name": self.name, "tries": len(tried), "built": built, "timings": timings}

    def _second_look(self, seen_us: "pd.Series[float]") -> tuple[str, int]:
        """Return the winner, and how many timings that took. No `spread` warns of the noise."""
        ranking = [(time_us, str(name), 0) for name, time_us in seen_us.items()]
        contenders = near_ties(ranking)
        challengers = challengers_of(ranking, contenders)
        if not self.noise or len(contenders) + len(challengers) == 1:
            return contenders[0], 0
        places, true_us = pd.Index(self.kernels["kernel"]), self.kernels["true_us"].to_numpy()
        random = np.random.default_rng([self.seed, *self.name.encode()])
        later = iter(random.lognormal(0, self.noise, MOST_TIMINGS))
        passes: Counter[str] = Counter()

        def measure(name: str) -> Measurement:
            place, turn = places.get_loc(name), passes[name]
            passes[name] += 1
            factor = self.factors[turn, place] if turn < PASSES else next(later)
            return Measurement(Status.OK, time_us=float(true_us[place] * factor))

        looks = race(measure, contenders, challengers)
        return min(looks, key=lambda name: looks[name].median_us), passes.total()


@dataclass(frozen=True)
class Method:
    most_tries: int = MOST_TRIES
    min_gain: float = Settings.model_fields["min_gain"].default
    has_prior: bool = True
    together: bool = True


def cases_of(tables: Sequence[Recorded], noise: float, seed: int) -> list[Case]:
    """A kernel's id is the same in every problem that has it."""
    random = np.random.default_rng(seed)
    names = pd.Index(pd.concat([table.candidates["kernel"] for table in tables]).unique())
    cases = []
    for table in tables:
        kernels = table.candidates.set_axis(names.get_indexer(pd.Index(table.candidates["kernel"])))
        kernels = pd.concat(
            with_predictions(each, table.problem, table.sweep.family(str(name)), table.sweep)
            for name, each in kernels.groupby("family", observed=True, sort=False)
        )
        true_us = kernels["time_us"]
        factors = random.lognormal(0, noise, (1 + PASSES, len(kernels)))
        kernels = kernels.assign(true_us=true_us, time_us=true_us * factors[0])
        known = table.name, table.problem, table.chip.name, kernels
        cases.append(Case(*known, noise, seed, factors[1:]))
    return cases


def sweep(cases: Sequence[Case], method: Method, seed: int) -> list[pd.DataFrame]:
    """Return the kernels that each problem tries."""
    budgets = [min(case.budget, method.most_tries) for case in cases]
    has_noise = any(case.noise for case in cases)
    rules = Rules(max(budgets), rounds_for(min(budgets)), method.min_gain, seed, has_noise)
    columns = {column for case in cases for column in case.kernels.columns}
    axes = axes_of(sorted(columns - {"default", "baseline_only", "true_us"}))
    features = Features(Ascend(), axes, method.has_prior)
    candidates = [features.candidates(case.kernels, case.problem) for case in cases]

    tried = [case.kernels.iloc[:0] for case in cases]
    going = list(range(len(cases)))
    for number in range(rules.rounds):
        histories = [features.history(t, c.problem) for t, c in zip(tried, cases, strict=True)]
        round_ = Round(number, histories, rules)
        for index in list(going):
            kernels, budget = cases[index].kernels, budgets[index]
            given = opening_defaults(kernels, budget) if number == 0 else []
            batch = round_.batch(index, candidates[index], given, rules.budget - budget)
            tried[index] = pd.concat([tried[index], kernels.loc[batch]])
            if not len(batch):
                going.remove(index)
    return tried


def outcomes(cases: Sequence[Case], method: Method, seed: int) -> pd.DataFrame:
    """Return a row for each problem. `built` is its share of its sweep's distinct kernels."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.chip if method.together else case.name, []).append(case)
    rows = []
    for group in groups.values():
        tried = sweep(group, method, seed)
        built = pd.concat(tried).index.nunique() / len(group)
        rows += [case.row(each, built) for case, each in zip(group, tried, strict=True)]
    return pd.DataFrame(rows)


def best_by(column: str, count: int, runs: dict[int, list[Case]]) -> pd.DataFrame:
    """Return the outcomes of simply trying the first kernels in a column's order."""
    cases = [case for each in runs.values() for case in each]
    tried = [c.kernels.nsmallest(min(count, c.budget), column) for c in cases]
    return pd.DataFrame(c.row(each, len(each)) for c, each in zip(cases, tried, strict=True))


def show(title: str, rows: pd.DataFrame, column: str = "pick") -> None:
    excess, tries = rows[column], rows["tries"]
    timings = rows["timings"] * (column == "pick")
    print(
        f"  {title:<38}{excess.mean():6.2f}{excess.max():7.2f}{(excess > WORST_TARGET).sum():8}"
        f"{tries.mean():7.1f}{tries.max():6}{rows['built'].mean():7.1f}"
        f"{timings.mean():9.1f}{timings.max():6}"
    )


def judge(title: str, runs: dict[int, list[Case]], *, is_noisy: bool) -> bool:
    """`runs` has the cases for each seed."""

    def run(method: Method) -> pd.DataFrame:
        return pd.concat(outcomes(cases, method, seed) for seed, cases in runs.items())

    print(f"{title}\n{HEADING}")
    show("1 try: the model's pick", best_by("predicted_us", 1, runs))
    show("16 tries", run(Method(most_tries=16)))
    show("3% of the kernels", rows := run(Method()))
    if is_noisy:
        show("  with no second look", rows, "first")
        show("  the best of those tried", rows, "tried")
    show("  with min_gain=0", run(Method(min_gain=0)))
    show("  with each problem alone", run(Method(together=False)))
    show("  with prior=none", run(Method(has_prior=False)))
    show("The model's top 3%, with no search", best_by("predicted_us", MOST_TRIES, runs))
    if is_noisy:
        show("The true top 3%, which none can know", best_by("true_us", MOST_TRIES, runs))
    mean, worst = rows["pick"].mean(), rows["pick"].max()
    return report("Mean %", mean, f"at most {MEAN_TARGET}", mean <= MEAN_TARGET) & report(
        "Worst %", worst, f"at most {WORST_TARGET}", worst <= WORST_TARGET
    )


def show_other_draws(tables: dict[int, list[Recorded]], count: int) -> None:
    """Say how often the noisy case meets its targets, with other noise and seeds of the search."""
    draws = []
    for first in range(FIRST_OTHER_DRAW, FIRST_OTHER_DRAW + count * len(tables), len(tables)):
        runs = enumerate(tables.values(), first)
        draws.append(pd.concat(outcomes(cases_of(x, NOISE, n), Method(), n) for n, x in runs))
    print(f"{count} other draws of the noise\n{HEADING}")
    for title, column in (("3% of the kernels", "pick"), ("  with no second look", "first")):
        show(title, pd.concat(draws), column)
        met = sum(
            x[column].mean() <= MEAN_TARGET and x[column].max() <= WORST_TARGET for x in draws
        )
        print(f"    Both targets are met in {met} of {count} draws")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=0, help="repeat the noisy case so many times")
    draws = parser.parse_args().draws
    tables = recorded()
    sizes = [len(table.candidates) for table in tables]
    print(f"{len(tables)} problems, of {min(sizes):,} to {max(sizes):,} kernels")
    exact = judge("The shipped constants", {0: cases_of(tables, 0, 0)}, is_noisy=False)
    others = {seed: recorded(partial(moved, seed=seed)) for seed in SEEDS}
    runs = {seed: cases_of(each, NOISE, seed) for seed, each in others.items()}
    title = f"The emulator's constants moved in {len(runs)} ways, and {NOISE:.0%} noise"
    noisy = judge(title, runs, is_noisy=True)
    if draws > 0:
        show_other_draws(others, draws)
    return exact and noisy


if __name__ == "__main__":
    sys.exit(not main())
