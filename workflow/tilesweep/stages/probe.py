"""Stage: build the device's libraries, check that they work, and record the environment."""

import logging
import platform
from dataclasses import asdict
from typing import Any

from tilesweep.backends.ascend.toolchain.releases import describe_headers
from tilesweep.backends.base import DeviceChoice
from tilesweep.core.problem import PROGRAM
from tilesweep.families.catlass.common import CATLASS
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.leases import is_leased
from tilesweep.measure.cards.runner import Runner
from tilesweep.stages.measuring.as_written import try_as_written
from tilesweep.stages.measuring.canary import find_canary
from tilesweep.stages.work.records import Probe
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import save
from tilesweep.sweep.sweep import Sweep

logger = logging.getLogger(__name__)


def probe(work: Workspace) -> None:
    sweep = work.sweep()
    environment: dict[str, Any] = {
        "platform": f"{platform.system()} {platform.machine()}",
        "chip": asdict(sweep.chip),
        "toolchains": {
            family: each.describe() | {"compiler_build": each.compiler.identity}
            for family, each in sweep.toolchains.items()
        },
        "libraries": _libraries(sweep),
    }
    if not (context := _open_device(sweep)):
        save(work.probe_file, Probe(environment))
        return
    environment |= context.remarks
    runner = Runner(context, Cache(sweep.cache_dir), sweep.chip)
    if sweep.device.runs_kernels:
        method = runner.method
        environment["device"] = {"kind": method.pop("device"), "soc": sweep.chip.name} | method
    canary = find_canary(work, sweep, runner) if sweep.device.cards else None
    found = Probe(environment, context.runtime, context.timer, context.clocks, canary)
    save(work.probe_file, try_as_written(work, sweep, found, context) if sweep.running else found)


def clocks_have_changed(work: Workspace, sweep: Sweep) -> bool:
    """Say whether a card's clocks or power limit differ from those that an earlier run found."""
    try:
        before = work.probe().clocks
    except (OSError, EOFError, ValueError):
        return False
    if not before:
        return False
    if all(is_leased(card.lock) for card in sweep.device.cards if card.id in sweep.device.free):
        logger.warning("Waiting to read a card's clocks: other sweeps have all the free cards.")
    context = _open_device(sweep)
    return bool(context and context.clocks and context.clocks.difference(before, sweep.chip.name))


def _open_device(sweep: Sweep) -> DeviceContext | None:
    if not sweep.host_compiler:
        return None
    choice = DeviceChoice(sweep.device, sweep.chip)
    kernels = sweep.kernel_toolchain or sweep.toolchains[PROGRAM]
    return sweep.backend.open(choice, sweep.host_compiler, kernels, Cache(sweep.cache_dir))


def _libraries(sweep: Sweep) -> dict[str, dict[str, str]]:
    """Describe each header library that the sweep builds with."""
    folders = {
        library: folder
        for name, toolchain in sweep.toolchains.items()
        if (library := CATLASS if sweep.running else sweep.family(name).library)
        for folder in reversed(toolchain.include_dirs)
        if (folder / library.landmark).is_file()
    }
    return {library.name: describe_headers(library, folder) for library, folder in folders.items()}
