"""A sweep in one process, with no Snakemake: `python -m tilesweep.stages.in_process KEY=VALUE`."""

import itertools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilesweep.core.arguments import gather_config
from tilesweep.stages.aggregate import aggregate
from tilesweep.stages.compile import compile_shard
from tilesweep.stages.confirm import confirm
from tilesweep.stages.deliver import deliver
from tilesweep.stages.emit import emit
from tilesweep.stages.enumerate import enumerate_kernels
from tilesweep.stages.plan import plan
from tilesweep.stages.probe import probe
from tilesweep.stages.profile import profile
from tilesweep.stages.publish import publish
from tilesweep.stages.resume import prepare
from tilesweep.stages.shortlist import shortlist
from tilesweep.stages.work.run import claim
from tilesweep.stages.work.workspace import Workspace
from tilesweep.sweep.resolve import load_settings, resolve


def run_stages(config: Mapping[str, Any], results: Path) -> Path:
    """Return the folder that has the results."""
    sweep = resolve(load_settings(config))
    work = Workspace.of(sweep, results)
    with claim(work.published, sweep.config["part"]):
        prepare(work, sweep)
        probe(work)
        enumerate_kernels(work)
        for round_ in itertools.count():
            plan(work, round_)
            planned = work.plan(round_)
            for shard in range(len(planned.kernels)):
                emit(work, round_, shard)
                compile_shard(work, round_, shard)
            for shard in range(len(planned.shards)):
                profile(work, round_, shard)
            if planned.last:
                break
        if sweep.device.runs_kernels:
            shortlist(work)
            for shard in range(len(work.shortlist().shards)):
                confirm(work, shard)
        aggregate(work)
        deliver(work)
        publish(work)
    return work.published


if __name__ == "__main__":
    run_stages(gather_config([], sys.argv[1:]), Path("results"))
