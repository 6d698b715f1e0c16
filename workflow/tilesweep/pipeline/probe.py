"""Stage: build the device's libraries, check that they work, and record the environment."""

import logging
import platform
from dataclasses import asdict
from typing import Any

from tilesweep.measure.cards.context import Rig

from tilesweep.backends.ascend.toolchain.emulator import Runtime
from tilesweep.backends.ascend.toolchain.releases import describe_headers
from tilesweep.backends.base import Choice, vendor_of
from tilesweep.measure.cards.leases import is_leased
from tilesweep.measure.cards.runner import Runner
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.measuring.canary import find_yardstick
from tilesweep.stages.work.nodes import emulated_cards
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import save
from tilesweep.sweep.sweep import CardSetup, Probe, Sweep

logger = logging.getLogger(__name__)


def probe(work: Workspace) -> None:
    sweep = work.sweep()
    cache, vendor = Cache(sweep.cache_dir), vendor_of(sweep.chip.arch)
    environment: dict[str, Any] = {
        "platform": f"{platform.system()} {platform.machine()}",
        "chip": asdict(sweep.chip),
        "toolchains": {
            family: each.describe() | {"compiler_build": each.compiler.identity}
            for family, each in sweep.toolchains.items()
        },
        "libraries": _libraries(sweep),
    }
    device: Runtime | CardSetup | None = None
    runner = yardstick = None
    if sweep.host_compiler and sweep.rack:
        rig = _set_up_cards(sweep)
        environment |= rig.remarks
        device = CardSetup(rig.runtime, rig.timer, rig.clocks)
        runner = Runner(rig, cache, sweep.chip)
        yardstick = find_yardstick(work, sweep, runner, [])
    elif sweep.host_compiler:
        device = vendor.emulator(sweep.host_compiler, cache)
        if device and sweep.device != "none":
            runner = Runner(device, cache, sweep.chip, emulated_cards=emulated_cards(sweep))
            with Supervisor(device, cache, sweep.chip, sweep.seed) as supervisor:
                supervisor.start()
            if runner.emulated_cards:
                yardstick = find_yardstick(work, sweep, runner, [cache.library_path(device.acl)])
    if runner:
        method = runner.method
        environment["device"] = {"kind": method.pop("device"), "soc": sweep.chip.name} | method
    save(work.probe_file, Probe(device, environment, yardstick))


def clocks_have_changed(work: Workspace, sweep: Sweep) -> bool:
    """Say whether a GPU's clocks or power limit differ from those that an earlier run found."""
    try:
        setup = work.probe().device if sweep.rack else None
    except (OSError, EOFError, ValueError):
        return False
    if not isinstance(setup, CardSetup) or not setup.clocks:
        return False
    assert sweep.rack
    if all(is_leased(card.lock) for card in sweep.rack.cards if card.id in sweep.rack.free):
        logger.warning("Waiting to read a card's clocks: other sweeps have all the free cards.")
    now = _set_up_cards(sweep).clocks
    return bool(now and now.difference(setup.clocks, sweep.chip.name))


def _set_up_cards(sweep: Sweep) -> Rig:
    assert sweep.host_compiler
    choice = Choice(sweep.device, sweep.chip, sweep.rack)
    kernels, cache = next(iter(sweep.toolchains.values())), Cache(sweep.cache_dir)
    return vendor_of(sweep.chip.arch).set_up_cards(choice, sweep.host_compiler, kernels, cache)


def _libraries(sweep: Sweep) -> dict[str, dict[str, str]]:
    """Describe each header library that the sweep builds with."""
    folders = {
        library: folder
        for name, toolchain in sweep.toolchains.items()
        if (library := sweep.family(name).library)
        for folder in reversed(toolchain.include_dirs)
        if (folder / library.landmark).is_file()
    }
    return {library.name: describe_headers(library, folder) for library, folder in folders.items()}
