"""The CPU that the final check and the keys' lists of headers add to an exhaustive sweep."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from harness import JOB, cpu_seconds, report
from overhead import sweep_settings
from tilesweep.core.config.arguments import gather_config
from tilesweep.stages import in_process
from tilesweep.stages.job import STAGES
from tilesweep.stages.work.workspace import Workspace
from tilesweep.toolchain import inputs, toolchain


def run_job(stage: str, work: Workspace, *indices: int) -> None:
    """Run a stage as a job of a cluster does, so that starting it counts."""
    command = [*JOB, stage, str(work.root), *map(str, indices)]
    subprocess.run(command, check=True, capture_output=True)


def main() -> bool:
    spent: list[float] = []

    def counted(function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            results: list[Any] = []
            spent.append(cpu_seconds(lambda: results.append(function(*arguments))))
            return results[0]

        return run

    parts: list[tuple[object, str, Callable[..., Any]]] = [
        (toolchain, "files_read", toolchain.files_read),
        (inputs.InputLog, "add", inputs.InputLog.add),
        (inputs.InputLog, "still_true", inputs.InputLog.still_true),
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as patches:
        jobs = {stage: counted(partial(run_job, stage)) for stage in ("shortlist", "confirm")}
        patches.enter_context(mock.patch.dict(STAGES, jobs))
        for owner, name, function in parts:
            patches.enter_context(mock.patch.object(owner, name, counted(function)))
        config = gather_config([], [*sweep_settings(), f"cache_dir={folder}/cache"])
        whole = cpu_seconds(lambda: in_process.run_stages(config, Path(folder, "results")))
    print(f"{whole:.1f} s of CPU, of which the checks take {sum(spent):.1f} s")
    ratio = whole / (whole - sum(spent))
    return report("CPU, with the checks over without", ratio, "at most 1.15", ratio <= 1.15)


if __name__ == "__main__":
    sys.exit(not main())
