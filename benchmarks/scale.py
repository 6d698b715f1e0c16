"""Planning and aggregating 1,000 problems of 1,000 kernels each, against a tenth of that.

Every stage is the real one, and the round is cut for 64 cards. Only the worker is left out: a
stand-in answers for it at once, into a cache that is thrown away.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from harness import JOB, report
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.compile import compile_shard
from tilesweep.stages.confirm import confirm
from tilesweep.stages.emit import emit
from tilesweep.stages.probe import probe
from tilesweep.stages.profile import profile
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.workspace import Workspace
from tilesweep.sweep.placement import CLUSTER_JOB_S, Placement, cluster_slots
from tilesweep.sweep.resolve import load_settings, resolve

SIDES = {"min": 16, "max": 160, "step": 16}
SPACE = {"l1_m": SIDES, "l1_n": SIDES, "l1_k": [64, 128, 192, 256, 320], "l0_k": [32, 64]}
SPACE |= {"swizzle_offset": [3], "swizzle_direction": [0]}


@dataclass
class Cost:
    seconds: float = 0
    peak_gb: float = 0

    def run(self, stage: str, work: Workspace, *indices: str) -> None:
        """As a job of the workflow: in a process of its own."""
        start = time.monotonic()
        with subprocess.Popen([*JOB, stage, str(work.root), *indices]) as job:
            _, status, usage = os.wait4(job.pid, 0)
        assert status == 0
        seconds = time.monotonic() - start
        peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(f"  {stage}: {seconds:.1f} s, {peak_gb:.2f} GB")
        self.seconds, self.peak_gb = self.seconds + seconds, max(self.peak_gb, peak_gb)


def sweep_of(problems: int, folder: Path) -> tuple[Cost, int]:
    """Return what planning and aggregating cost, and the files of the sweep and its cache."""
    print(f"{problems:,} problems:")
    config = {"families": "ascendc_matmul", "search": "exhaustive", "space": SPACE}
    shapes = [f"{4 * (1 + index)}x4096x4096" for index in range(problems)]
    start = time.monotonic()
    sweep = resolve(load_settings(config | {"shapes": shapes, "cache_dir": str(folder / "cache")}))
    cost = Cost(time.monotonic() - start)
    assert sweep.kernel_count == 1000
    slots = cluster_slots(64, CLUSTER_JOB_S)
    sweep = replace(sweep, placement=Placement(slots, slots))
    work = Workspace.of(sweep, folder / "results")
    prepare(work, sweep)
    probe(work)

    cost.run("enumerate", work)
    cost.run("plan", work, "0")
    plan, times = work.plan(0), random.Random(0)
    for shard in range(len(plan.kernels)):
        emit(work, 0, shard)
        compile_shard(work, 0, shard)

    def answer(*_: object, sampled: bool, **__: object) -> Measurement:
        timing = times.uniform(10, 900), times.random(), 10
        return Measurement(Status.OK, "", *timing, 0.5, "host", verified=0.004 if sampled else 1)

    with mock.patch.object(Supervisor, "measure", answer):
        for shard in range(len(plan.shards)):
            profile(work, 0, shard)
        cost.run("shortlist", work)
        for shard in range(len(work.shortlist().shards)):
            confirm(work, shard)
    cost.run("aggregate", work)
    cost.run("deliver", work)
    cost.run("publish", work)

    files = {
        name: [path.stat().st_size for path in (folder / name).rglob("*") if path.is_file()]
        for name in ("results", "cache")
    }
    sizes = [
        f"{name} {len(each):,} files, {sum(each) / 1e6:.0f} MB" for name, each in files.items()
    ]
    print(f"  in all: {cost.seconds:.1f} s; {len(plan.shards)} shards; {'; '.join(sizes)}")
    return cost, sum(map(len, files.values()))


def main() -> bool:
    with tempfile.TemporaryDirectory() as tenth, tempfile.TemporaryDirectory() as whole:
        (small, _), (large, files) = sweep_of(100, Path(tenth)), sweep_of(1000, Path(whole))
    checks = [
        ("Seconds", large.seconds, 60),
        ("Peak GB", large.peak_gb, 2),
        ("Time, whole over a tenth", large.seconds / small.seconds, 12),
        ("Memory, whole over a tenth", large.peak_gb / small.peak_gb, 12),
        ("Files per 1,000 rows", files / 1000, 10),
    ]
    outcomes = [
        report(name, value, f"at most {most}", value <= most) for name, value, most in checks
    ]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
