"""The ops, one in each file. Importing this package declares those that are bundled.

Every process does so, and most never compute. So a function imports numpy only when it is called.
"""

import importlib
import pkgutil

from tilesweep.core.problem import Op, OpSpec


def _bundled() -> list[OpSpec]:
    found = pkgutil.walk_packages(__path__, f"{__name__}.")
    modules = [importlib.import_module(each.name) for each in found]
    specs = [spec for module in modules for spec in getattr(module, "OPS", ())]
    return sorted(specs, key=lambda spec: spec.number)


for _spec in _bundled():
    Op.declare(_spec)
