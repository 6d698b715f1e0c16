"""How near the guided search gets to the exhaustive best, on the emulator's recorded times.

The problems of one chip are searched together, as one sweep. The emulator and the model read the
same constants, so it is all done again with the emulator's moved, and with noise on what the search
sees. Its pick is then the kernel that looked best, and the score is that one's time without noise.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from emulated import Recorded, moved, recorded
from harness import report
from tilesweep.backends.ascend.backend import Ascend
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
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


@dataclass(frozen=True)
class Case:
    name: str
    problem: Problem
    chip: str
    kernels: pd.DataFrame
    """With `predicted_us`, `true_us`, the `time_us` seen, and a second look's `again_us`."""

    @property
    def budget(self) -> int:
        return min(int(MOST_SHARE * len(self.kernels)), MOST_TRIES)

    def row(self, tried: pd.DataFrame, built: float) -> dict[str, object]:
        """Say by what percentage each way to pick among the tried is slower than the best."""
        timed = tried.dropna(subset="time_us").set_index("kernel")
        excess = 100 * (timed["true_us"] / self.kernels["true_us"].min() - 1)
        ties = near_ties([(time_us, str(name), 0) for name, time_us in timed["time_us"].items()])
        picks = {
            "pick": excess[ties[0]],
            "confirmed": excess[timed.loc[ties, "again_us"].idxmin()],
            "tried": excess.min(),
        }
        return picks | {"name": self.name, "tries": len(tried), "built": built}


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
        true_us, factors = (
            kernels["time_us"],
            random.lognormal(0, noise, (1 + PASSES, len(kernels))),
        )
        seen = {
            "time_us": true_us * factors[0],
            "again_us": true_us * np.median(factors[1:], axis=0),
        }
        kernels = kernels.assign(true_us=true_us, **seen)
        cases.append(Case(table.name, table.problem, table.chip.name, kernels))
    return cases


def sweep(cases: Sequence[Case], method: Method, seed: int) -> list[pd.DataFrame]:
    """Return the kernels that each problem tries."""
    budgets = [min(case.budget, method.most_tries) for case in cases]
    rules = Rules(max(budgets), rounds_for(min(budgets)), method.min_gain, seed)
    columns = {column for case in cases for column in case.kernels.columns}
    axes = axes_of(sorted(columns - {"default", "baseline_only", "true_us", "again_us"}))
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
    print(
        f"  {title:<38}{excess.mean():6.2f}{excess.max():7.2f}{(excess > WORST_TARGET).sum():8}"
        f"{tries.mean():7.1f}{tries.max():6}{rows['built'].mean():7.1f}"
    )


def judge(title: str, runs: dict[int, list[Case]], *, is_noisy: bool) -> bool:
    """`runs` has the cases for each seed."""

    def run(method: Method) -> pd.DataFrame:
        return pd.concat(outcomes(cases, method, seed) for seed, cases in runs.items())

    print(f"{title}\n  {'% slower than the best':<38}  mean  worst  over 3  tries  most  built")
    show("1 try: the model's pick", best_by("predicted_us", 1, runs))
    show("16 tries", run(Method(most_tries=16)))
    show("3% of the kernels", rows := run(Method()))
    if is_noisy:
        show("  after a second look, as on cards", rows, "confirmed")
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


def main() -> bool:
    tables = recorded()
    sizes = [len(table.candidates) for table in tables]
    print(f"{len(tables)} problems, of {min(sizes):,} to {max(sizes):,} kernels")
    exact = judge("The shipped constants", {0: cases_of(tables, 0, 0)}, is_noisy=False)
    runs = {seed: cases_of(recorded(partial(moved, seed=seed)), NOISE, seed) for seed in SEEDS}
    title = f"The emulator's constants moved in {len(runs)} ways, and {NOISE:.0%} noise"
    return judge(title, runs, is_noisy=True) and exact


if __name__ == "__main__":
    sys.exit(not main())
