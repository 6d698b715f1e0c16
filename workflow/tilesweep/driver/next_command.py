"""The command that the summary suggests."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilesweep.core.config.arguments import flags_as_value
from tilesweep.core.settings import parse_settings
from tilesweep.store.manifest import EXPORT, PATCH
from tilesweep.sweep.sweep import Sweep


def next_command(sweep: Sweep, given: Mapping[str, Any]) -> str:
    tilesweep = Path(sys.executable).with_name("tilesweep")
    in_this_folder = tilesweep.is_relative_to(Path.cwd()) and tilesweep.exists()
    program = str(tilesweep.relative_to(Path.cwd())) if in_this_folder else "tilesweep"
    if sweep.share:
        return f"{shlex.quote(program)} merge, with the folders of all parts"
    if tuned := sweep.selection.program:
        patch = Path("results", sweep.name, EXPORT, PATCH)
        if patch.exists() and patch.stat().st_size:
            here, folder = Path.cwd(), tuned.path.parent
            folder = folder.relative_to(here) if folder.is_relative_to(here) else folder
            there = "" if folder == Path() else f" -d {shlex.quote(str(folder))}"
            return f"patch -p1{there} < {patch}"
        if sweep.settings.search == "exhaustive" or sweep.settings.budget >= sweep.kernel_count:
            return "give other values, or mark other lines"
        return f"the same command with budget={min(4 * sweep.settings.budget, 1_000_000)}"
    profile = ["--profile", "slurm"] if sweep.placement.on_cluster else []
    return shlex.join([program, "run", *profile, *_next_settings(sweep, given)])


def _next_settings(sweep: Sweep, given: Mapping[str, Any]) -> list[str]:
    """Suggest a real layer to someone who ran the defaults, and a deeper search to anyone else."""
    kept = {key: value for key, value in given.items() if value is not None}
    if not kept.keys() & {"shapes", "workload", "families", "space", "op"} and sweep.toolchains:
        kept |= {"name": "qkv", "shapes": "128x6144x4096", "dtype": "bf16", "layout": "rc"}
    elif sweep.settings.search == "guided" and sweep.settings.budget < sweep.kernel_count:
        kept["budget"] = min(4 * sweep.settings.budget, 1_000_000)
    else:
        kept |= {"name": f"{sweep.name[:70]}-wide", "space": "wide", "search": "guided"}
    for key in kept.keys() & {"add_flags", "remove_flags"}:
        kept[key] = flags_as_value(getattr(parse_settings({key: kept[key]}), key))
    return [f"{key}={_as_argument(value)}" for key, value in kept.items()]


def _as_argument(value: object) -> str:
    if isinstance(value, list) and isinstance(value[0], dict):
        return json.dumps(value, default=str)
    if isinstance(value, list):
        is_one_number = len(value) == 1 and str(value[0]).isdecimal()
        return f"{value[0]}," if is_one_number else ",".join(map(str, value))
    return str(value).replace("'", "") if isinstance(value, dict) else str(value)
