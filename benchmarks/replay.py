"""The guided search with no prior on a recorded table, against Kernel Tuner's strategies.

The table has a row for each configuration. Its axes are the columns before the time's, and a row
with no time is a failure. The targets are those of the default table.
"""

import argparse
import contextlib
import io
import json
import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from harness import report
from tilesweep.core.settings import Settings
from tilesweep.search.candidates import Candidates, Floats, History, Ints, Points
from tilesweep.search.guided import Round, Rules, rounds_for

SHARED = Path(__file__).resolve().parents[2] / "shared"
CLBLAST = SHARED / "data/search/clblast_xgemm_4096_RTX_3090.csv.gz"
TARGETS = {100: 1.05, 200: 1.01}
MIN_GAIN: float = Settings.model_fields["min_gain"].default
# The default method refreshes its predictions only when evaluations take real time, which a
# replay's don't. This is the same method with a refresh at every step.
_OPTIONS: dict[str, dict[str, object]] = {"bayes_opt": {"method": "multi-fast"}}


def replay(candidates: Candidates, times: Floats, rules: Rules) -> list[Ints]:
    """Return each round's rows."""
    batches: list[Ints] = []
    tried, no_traits = np.empty(0, np.int64), Points.of(pd.DataFrame(index=[0]))
    for number in range(rules.rounds):
        history = History(candidates[tried], times[tried], no_traits)
        batch = Round(number, [history], rules).batch(0, candidates)
        if not len(batch):
            break
        batches.append(batch)
        tried = np.append(tried, batch)
    return batches


def write_cache(axes: pd.DataFrame, times: Floats, path: Path) -> None:
    """In Kernel Tuner's format. It leaves out the failures, which spares that tuner them."""
    rows = axes.assign(time=times).dropna(subset="time").to_dict("records")
    cache = {
        "device_name": "recorded",
        "kernel_name": "recorded",
        "problem_size": [1],
        "tune_params_keys": list(axes),
        "tune_params": {axis: sorted(set(axes[axis].tolist())) for axis in axes},
        "objective": "time",
        "cache": {",".join(str(row[axis]) for axis in axes): row for row in rows},
    }
    path.write_text(json.dumps(cache))


def kernel_tuner(cache: Path, strategy: str, budget: int, seed: int) -> list[float]:
    """Return the time of each distinct configuration that it tries, in their order."""
    from kernel_tuner.interface import tune_cache
    from kernel_tuner.strategies import bayes_opt

    # It takes no seed, and draws from these three.
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    hypercube = partial(bayes_opt.LatinHypercube, seed=seed)
    with (
        mock.patch.object(bayes_opt, "LatinHypercube", hypercube),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        options = {
            "strategy": strategy,
            "strategy_options": {"max_fevals": budget} | _OPTIONS.get(strategy, {}),
        }
        results, _ = tune_cache(cache, lang="C", quiet=True, **options)
    axes = json.loads(cache.read_text())["tune_params_keys"]
    timed = [row for row in results if row and "__error__" not in row]
    return list({tuple(row[axis] for axis in axes): row["time"] for row in timed}.values())[:budget]


def summarise(name: str, runs: list[Floats]) -> float:
    """Each run has the times that it saw, over the optimum."""
    best = np.array([np.nanmin(run, initial=np.inf) for run in runs])
    print(
        f"  {name}: mean {best.mean():.3f}, worst {best.max():.3f}, the optimum in "
        f"{(best == 1).sum()} of {len(runs)}, {np.mean([len(run) for run in runs]):.0f} evaluations"
    )
    return float(best.mean())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", type=Path, default=CLBLAST, help="CSV or Parquet")
    parser.add_argument("--time", default="time_ms", help="the column of times")
    parser.add_argument("--axes", nargs="+", help="the columns to search, if not those before it")
    parser.add_argument("--budgets", nargs="+", type=int, default=list(TARGETS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--min-gain", type=float, default=MIN_GAIN)
    strategies = ["bayes_opt", "genetic_algorithm"]
    parser.add_argument("--rivals", nargs="*", default=strategies, help="Kernel Tuner's strategies")
    return parser.parse_args()


def read_table(path: Path, time: str, names: list[str] | None) -> tuple[pd.DataFrame, Floats]:
    """Return the axes that vary, and the times over the optimum."""
    if not path.is_file():
        sys.exit(f"There is no file {path}.")
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if missing := [name for name in (time, *(names or ())) if name not in table]:
        sys.exit(f"{path} has no column {missing[0]!r}. It has {', '.join(table.columns)}.")
    axes = table[names or table.columns[: list(table).index(time)]].reset_index(drop=True)
    times = pd.to_numeric(table[time], errors="coerce").where(lambda each: each > 0)
    if times.isna().all():
        sys.exit(f"{path} has no positive number in {time!r}.")
    return axes.loc[:, axes.nunique(dropna=False) > 1], (times / times.min()).to_numpy()


def main() -> bool:
    given = parse_arguments()
    if given.table == CLBLAST and not CLBLAST.exists():
        print(f"Skipped the replay: ../shared has no {CLBLAST.name}. Name a table of your own.")
        return True
    axes, times = read_table(given.table, given.time, given.axes)
    candidates = Candidates.of(axes)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    print(f"{len(axes):,} configurations of {', '.join(axes.columns)}. Best over the optimum:")

    means = {}
    for budget in given.budgets:
        rounds = rounds_for(budget)
        print(f"A budget of {budget}:")
        runs = [replay(candidates, times, Rules(budget, rounds, given.min_gain, s)) for s in seeds]
        seen = [times[np.concatenate(run)] for run in runs]
        means[budget] = summarise(f"tilesweep, in at most {max(map(len, runs))} rounds", seen)
        summarise("the first half of that budget", [run[: budget // 2] for run in seen])
        with tempfile.TemporaryDirectory() as folder:
            cache = Path(folder, "cache.json")
            write_cache(axes, times, cache)
            for rival in given.rivals:
                seen = [np.array(kernel_tuner(cache, rival, budget, seed)) for seed in seeds]
                summarise(f"Kernel Tuner's {rival}, one at a time", seen)
    outcomes = [
        report(f"Mean after {budget}", means[budget], f"at most {most}", means[budget] <= most)
        for budget, most in TARGETS.items()
        if given.table == CLBLAST and budget in means
    ]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
