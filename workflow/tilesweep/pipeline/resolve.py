"""From settings to a sweep. Everything that can be refused is refused here, before any work."""

import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import platformdirs

from tilesweep.core.config_file import read_config_file
from tilesweep.core.digest import digest, file_digest, tree_digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import PACKAGE, WORKFLOW, users_path
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings, parse_settings
from tilesweep.hardware.chip import Chip
from tilesweep.measure.limits import host_bytes
from tilesweep.pipeline.builders import find_builders
from tilesweep.pipeline.devices import choose_device
from tilesweep.pipeline.machine import usable_memory_bytes
from tilesweep.pipeline.scope import find_scope
from tilesweep.pipeline.sweep import Sweep

MAX_EXHAUSTIVE_ROWS = 5_000_000


def load_settings(config: Mapping[str, Any], workflow: Path = WORKFLOW) -> Settings:
    """Lay `config` over the workflow's config/config.yaml."""
    return parse_settings(read_config_file(workflow / "config" / "config.yaml"), config)


def resolve(settings: Settings, workflow: Path = WORKFLOW) -> Sweep:
    chip, npu = choose_device(settings)
    device: Literal["npu", "emulator", "none"] = "npu" if npu else "emulator"
    if settings.device == "none":
        device = "none"
    scope = find_scope(settings, chip)
    for problem in scope.counts:
        _check_fits(problem, chip, device)
    if settings.search == "exhaustive":
        _check_row_count(scope.pairs)
    families = list(scope.selection.families.values())
    builders = find_builders(
        families, settings, chip, npu.cann if npu else None, required=device != "none"
    )
    cache_dir = usable_cache_dir(settings.cache_dir)

    name = settings.name or chip.arch
    config = settings.model_dump(mode="json", exclude={"catlass", "cache_dir", "family_dir"}) | {
        "arch": chip.arch,
        "soc": chip.name,
        "device": device,
        "name": name,
    }
    fingerprint = digest(
        # The scope stands for the keys that have several spellings.
        config | dict.fromkeys(("shapes", "families")),
        scope.identity,
        str(cache_dir),
        builders.identity,
        npu and (npu.cann.identity, npu.driver, npu.source),
        _code_digest(workflow),
    )
    return Sweep(
        name=name,
        fingerprint=fingerprint[:16],
        invocation=uuid.uuid4().hex,
        config=config,
        chip=chip,
        device=device,
        npu=npu,
        problems=list(scope.counts),
        counts=list(scope.counts.values()),
        selection=scope.selection,
        notes=scope.notes,
        kernel_count=sum(len(each.tiles) for each in scope.selected),
        search=settings.search,
        budget=settings.budget,
        seed=settings.seed,
        timeout_s=settings.timeout_s,
        cache_dir=cache_dir,
        host_compiler=builders.host if builders.toolchains else None,
        toolchains=builders.toolchains,
        obstacles=builders.obstacles,
    )


def _check_fits(problem: Problem, chip: Chip, device: str) -> None:
    if problem.bytes > chip.memory_bytes:
        raise UserError(
            f"shapes: {problem} needs {_gib(problem.bytes)} of device memory, "
            f"but {chip.name} has {_gib(chip.memory_bytes)}."
        )
    if device != "none" and host_bytes(problem) > (memory := usable_memory_bytes()):
        raise UserError(
            f"shapes: running and checking {problem} needs {_gib(host_bytes(problem))} of "
            f"memory, but this machine has {_gib(memory)}. device=none predicts without running."
        )


def _check_row_count(rows: int) -> None:
    if rows > MAX_EXHAUSTIVE_ROWS:
        raise UserError(
            f"search=exhaustive would try {rows:,} pairs of problem and kernel, and the limit is "
            f"{MAX_EXHAUSTIVE_ROWS:,}. Narrow space, or use search=guided."
        )


def usable_cache_dir(setting: str | None) -> Path:
    folder = users_path(setting or platformdirs.user_cache_dir("tilesweep"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"Can't write to the cache in {folder}: {error.strerror}. Set cache_dir to a folder."
        ) from None
    return folder


def _code_digest(workflow: Path) -> str:
    trees = [tree_digest(folder) for folder in (PACKAGE, workflow / "rules", workflow / "scripts")]
    return digest(trees, file_digest(workflow / "Snakefile"))


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
