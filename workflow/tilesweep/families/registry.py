"""Finds the families: each module in a subpackage of this one lists its own in `FAMILIES`."""

import functools
import importlib
from pathlib import Path

from tilesweep.families.family import Family


@functools.cache
def all_families() -> dict[str, Family]:
    modules = [
        importlib.import_module(f"{__package__}.{path.parent.name}.{path.stem}")
        for path in sorted(Path(__file__).parent.glob("[!_]*/[!_.]*.py"))
    ]
    return {family.name: family for module in modules for family in getattr(module, "FAMILIES", ())}
