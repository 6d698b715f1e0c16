"""The ops, one in each file. Importing this package declares those that are bundled.

Every process does so, and most never compute. So a function imports numpy only when it is called.
"""

import importlib
from pathlib import Path

from tilesweep.core.problem import Op, OpSpec


def _bundled() -> list[OpSpec]:
    paths = Path(__file__).parent.glob("[!_.]*.py")
    modules = [importlib.import_module(f"{__name__}.{path.stem}") for path in paths]
    specs = [spec for module in modules for spec in getattr(module, "OPS", ())]
    return sorted(specs, key=lambda spec: spec.number)


for _spec in _bundled():
    Op.declare(_spec)
