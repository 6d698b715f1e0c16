"""A sweep in one process, with no Snakemake: `python -m tilesweep.stages.in_process KEY=VALUE`."""

import itertools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilesweep.core.config.arguments import gather_config
from tilesweep.stages.job import STAGES
from tilesweep.stages.resume import prepare
from tilesweep.stages.work.run import claim
from tilesweep.stages.work.timing import timed
from tilesweep.stages.work.workspace import Workspace
from tilesweep.sweep.resolve import load_settings, resolve


def run_stages(config: Mapping[str, Any], results: Path) -> Path:
    """Run a sweep's stages one after another, and return the folder that has the results."""
    sweep = resolve(load_settings(config))
    work = Workspace.of(sweep, results)
    with claim(work.published, sweep.config["part"]) as run:

        def job(stage: str, *indices: int) -> None:
            with timed(stage, run):
                STAGES[stage](work, *indices)

        prepare(work, sweep)
        job("probe")
        job("enumerate")
        for round_ in itertools.count():
            job("plan", round_)
            planned = work.plan(round_)
            for shard in range(len(planned.kernels)):
                job("emit", round_, shard)
                job("compile", round_, shard)
            for shard in range(len(planned.shards)):
                job("profile", round_, shard)
            if planned.last:
                break
        if sweep.device.runs_kernels:
            job("shortlist")
            for shard in range(len(work.shortlist().shards)):
                job("confirm", shard)
        for stage in ("aggregate", "deliver", "publish"):
            job(stage)
    return work.published


if __name__ == "__main__":
    run_stages(gather_config([], sys.argv[1:]), Path("results"))
