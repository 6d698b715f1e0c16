"""A sweep in one process, with no Snakemake: `python direct.py KEY=VALUE ...`."""

import itertools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilesweep.cli.arguments import gather_config
from tilesweep.pipeline.aggregate import aggregate
from tilesweep.pipeline.compile import compile_shard
from tilesweep.pipeline.confirm import confirm
from tilesweep.pipeline.deliver import deliver
from tilesweep.pipeline.emit import emit
from tilesweep.pipeline.enumerate import enumerate_kernels
from tilesweep.pipeline.plan import plan
from tilesweep.pipeline.probe import probe
from tilesweep.pipeline.profile import profile
from tilesweep.pipeline.publish import publish
from tilesweep.pipeline.resolve import load_settings, resolve
from tilesweep.pipeline.resume import prepare
from tilesweep.pipeline.run import claim
from tilesweep.pipeline.shortlist import shortlist
from tilesweep.pipeline.workspace import Workspace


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
        if sweep.has_finals:
            shortlist(work)
            for shard in range(len(work.shortlist().shards)):
                confirm(work, shard)
        aggregate(work)
        deliver(work)
        publish(work)
    return work.published


if __name__ == "__main__":
    run_stages(gather_config([], sys.argv[1:]), Path("results"))
