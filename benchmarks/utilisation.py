"""How busy 8, 64 and 512 cards would be. This is a calculation, from overheads measured here.

It needs Slurm, for the test cluster. With no card, a trial's length is the planner's guess.
"""

import heapq
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from harness import report
from loopback_cluster import Cluster, why_unavailable
from tilesweep.core.problem import DType, Kind, Layout, Op, Problem, Shape
from tilesweep.measure.cards.second_look import PASSES
from tilesweep.measure.limits import usual_seconds_on_card
from tilesweep.search.guided import rounds_for
from tilesweep.stages.planning.shards import cut
from tilesweep.sweep.placement import CLUSTER_JOB_S, cluster_slots

# These are assumed.
OPEN_CARD_S = 10
COMPILE_JOB_S = 60
ESTIMATE_ERROR = 0.2
CONTENDERS = 3
# From scale.py, for a million rows.
PLAN_AND_AGGREGATE_S = 52
# For one problem and round of a guided search. docs/search.md has the measurement.
SEARCH_S = 0.045


@dataclass(frozen=True)
class Overheads:
    job_s: float
    """From one job's start on a card to the next one's, for jobs with almost no work."""
    barrier_s: float
    """From the end of a round's last job to the start of the next round's first."""


def measure(folder: Path) -> Overheads:
    """Run a guided sweep with the shipped profile, on a cluster with room for one job."""
    cluster = Cluster(folder / "slurm")
    cluster.start()
    try:
        cluster.ask("scontrol", "update", "nodename=n[2-4]", "state=drain", "reason=benchmark")
        keys = ["device=emulator", "families=ascendc_matmul", "cards_per_job=2", "budget=4"]
        keys += ["shapes=" + ",".join(f"{m}x16x16" for m in range(1, 7)), "job_time=0.01s"]
        keys += ["space={l1_m: [16, 32], l1_n: 16, l1_k: 16}", f"cache_dir={folder}/cache"]
        command = [str(Path(sys.executable).with_name("tilesweep")), "run", "--profile", "slurm"]
        changes = cluster.environment | {"SLURM_TIME_FORMAT": "%s"}
        subprocess.run(
            [*command, *keys], cwd=folder, env=os.environ | changes, check=True, capture_output=True
        )
        listing = subprocess.check_output(
            ["squeue", "--noheader", "--states=all", "--format=%k %S %e"],
            env=os.environ | changes,
            text=True,
        )
    finally:
        cluster.stop()
    jobs = [line.split() for line in listing.splitlines() if line.startswith("rule_profile")]
    first, second = (
        sorted((int(start), int(end)) for name, start, end in jobs if name.split("_")[-2] == round_)
        for round_ in "01"
    )
    gaps = [b[0] - a[0] for starts in (first, second) for a, b in itertools.pairwise(starts)]
    return Overheads(statistics.median(gaps), second[0][0] - first[-1][1])


def busy(
    problems: int, rounds: Sequence[int], cards: int, overheads: Overheads
) -> tuple[float, float, float]:
    """Return the share of held card time that measures, that of all card time, and the minutes.

    `rounds` has each round's kernels per problem. Second looks follow them.
    """
    random = np.random.default_rng(0)
    kind = Kind.of(Op.GEMM, DType.FP16, Layout.RR)
    heights = np.linspace(4, 4000, problems).astype(int)
    each_s = [usual_seconds_on_card(Problem(kind, Shape(1, int(m), 4096, 4096))) for m in heights]
    stages = [np.repeat(each_s, kernels) for kernels in rounds]
    stages.append(np.array(each_s) * PASSES * CONTENDERS)

    start_s = overheads.job_s + OPEN_CARD_S
    # The survey, then the submit host's jobs, and each round's wait for its first kernels.
    elapsed = start_s + PLAN_AND_AGGREGATE_S * problems * sum(rounds) / 1e6
    elapsed += len(rounds) * (COMPILE_JOB_S + SEARCH_S * problems * (len(rounds) > 1))
    working = held = 0.0
    for seconds in stages:
        free_at = [0.0] * cards
        for span in cut(seconds, cluster_slots(cards, CLUSTER_JOB_S)):
            job_s = seconds[span].sum() * random.uniform(1 - ESTIMATE_ERROR, 1 + ESTIMATE_ERROR)
            heapq.heapreplace(free_at, free_at[0] + start_s + job_s)
            working, held = working + job_s, held + start_s + job_s
        elapsed += overheads.barrier_s + max(free_at)
    return working / held, working / cards / elapsed, elapsed / 60


def main() -> bool:
    if reason := why_unavailable():
        print(f"{reason} Nothing was calculated.")
        return True
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        overheads = measure(Path(folder))
    print(f"Measured: {overheads.job_s:.0f} s a job, {overheads.barrier_s:.0f} s between rounds.")
    # The whole budget, although most problems stop before it.
    guided = [len(batch) for batch in np.array_split(np.arange(32), rounds_for(32))]
    sweeps = {"1,000 x 1,000, exhaustive": (1000, [1000]), "1,000 x 32, guided": (1000, guided)}
    for (title, (problems, rounds)), cards in itertools.product(sweeps.items(), (8, 64, 512)):
        held, whole, minutes = busy(problems, rounds, cards, overheads)
        print(f"{title}, {cards} cards: {held:.0%} while held, {whole:.0%} of {minutes:.0f} min")
    share = busy(1000, [1000], 64, overheads)[1]
    return report("Calculated share of 64 cards' time", share, "at least 0.9", share >= 0.9)


if __name__ == "__main__":
    sys.exit(not main())
