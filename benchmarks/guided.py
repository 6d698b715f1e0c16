"""How near the guided search gets to the exhaustive best, on the emulator's recorded times.

The problems of one chip are searched together, as one sweep. The emulator and the model read the
same constants, so it is all done again with the emulator's moved, and with noise on what the search
sees. Its pick is then the kernel that looked best, and the score is that one's time without noise.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from emulated import Recorded, moved, recorded
from harness import report
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.pipeline.catalogue import predicted
from tilesweep.search.features import Features, opening_defaults
from tilesweep.search.guided import Round, Rules, rounds_for
from tilesweep.store.tables import axes_of

MEAN_TARGET, WORST_TARGET = 1, 3
MOST_SHARE, MOST_TRIES = 0.03, 64
NOISE = 0.02
SEEDS = range(3)
"""Each moves the constants another way, and draws other noise."""


@dataclass(frozen=True)
class Case:
    name: str
    problem: Problem
    chip: str
    kernels: pd.DataFrame
    """With `predicted_us`, the `time_us` that the search sees, and `true_us`."""

    def excess(self, tried: pd.DataFrame) -> float:
        """Return by what percentage the pick is slower than the best."""
        pick_us = tried["true_us"].to_numpy()[np.nanargmin(tried["time_us"])]
        return float(100 * (pick_us / self.kernels["true_us"].min() - 1))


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
        families = kernels.groupby("family", observed=True, sort=False)
        kernels = pd.concat(predicted(each, table.problem, table.sweep) for _, each in families)
        seen_us = kernels["time_us"] * random.lognormal(0, noise, len(kernels))
        kernels = kernels.assign(true_us=kernels["time_us"], time_us=seen_us)
        cases.append(Case(table.name, table.problem, table.chip.name, kernels))
    return cases


def sweep(cases: Sequence[Case], method: Method, seed: int) -> list[pd.DataFrame]:
    """Return the kernels that each problem tries."""
    budgets = [min(int(MOST_SHARE * len(case.kernels)), method.most_tries) for case in cases]
    rules = Rules(max(budgets), rounds_for(min(budgets)), method.min_gain, seed)
    columns = {column for case in cases for column in case.kernels.columns}
    axes = axes_of(sorted(columns - {"default", "reference", "true_us"}))
    features = Features(axes, method.has_prior)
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
        rows += [
            {"name": case.name, "excess": case.excess(each), "tries": len(each), "built": built}
            for case, each in zip(group, tried, strict=True)
        ]
    return pd.DataFrame(rows)


def models_picks(cases: Sequence[Case]) -> pd.DataFrame:
    excesses = [case.excess(case.kernels.nsmallest(1, "predicted_us")) for case in cases]
    return pd.DataFrame(
        {"name": [c.name for c in cases], "excess": excesses, "tries": 1, "built": 1}
    )


def show(title: str, rows: pd.DataFrame) -> None:
    worst = rows.iloc[rows["excess"].argmax()]
    print(
        f"  {title}: {rows['excess'].mean():.2f}% on average and {worst['excess']:.2f}% at worst "
        f"({worst['name']}); a problem tries {rows['tries'].mean():.1f} kernels, at most "
        f"{rows['tries'].max()}, and builds {rows['built'].mean():.1f}"
    )


def judge(title: str, runs: dict[int, list[Case]]) -> bool:
    """`runs` has the cases for each seed."""

    def run(method: Method) -> pd.DataFrame:
        return pd.concat(outcomes(cases, method, seed) for seed, cases in runs.items())

    print(f"{title}. Slower than the best by:")
    usual = Method()
    show("1 try, the model's pick", pd.concat(map(models_picks, runs.values())))
    show("16 tries", run(replace(usual, most_tries=16)))
    show("32 tries", run(replace(usual, most_tries=32)))
    show("3% of the kernels", rows := run(usual))
    show("  with min_gain=0", run(replace(usual, min_gain=0)))
    show("  with each problem alone", run(replace(usual, together=False)))
    show("  with prior=none", run(replace(usual, has_prior=False)))
    mean, worst = rows["excess"].mean(), rows["excess"].max()
    return report("Mean %", mean, f"at most {MEAN_TARGET}", mean <= MEAN_TARGET) & report(
        "Worst %", worst, f"at most {WORST_TARGET}", worst <= WORST_TARGET
    )


def main() -> bool:
    tables = recorded()
    sizes = [len(table.candidates) for table in tables]
    print(f"{len(tables)} problems, of {min(sizes):,} to {max(sizes):,} kernels")
    exact = judge("With the shipped constants", {0: cases_of(tables, 0, 0)})
    runs = {seed: cases_of(recorded(partial(moved, seed=seed)), NOISE, seed) for seed in SEEDS}
    return judge(f"With constants moved in {len(runs)} ways, and {NOISE:.0%} noise", runs) and exact


if __name__ == "__main__":
    sys.exit(not main())
