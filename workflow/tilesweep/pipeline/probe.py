"""Stage: build the device's libraries, check that they work, and record the environment."""

import platform
from dataclasses import asdict
from typing import Any

from tilesweep.measure.session import Rig
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.devices import Runner, set_up_cards
from tilesweep.pipeline.sweep import Probe
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import save
from tilesweep.toolchain.emulator import Runtime, build_runtime


def probe(work: Workspace) -> None:
    sweep = work.sweep()
    cache = Cache(sweep.cache_dir)
    environment: dict[str, Any] = {
        "platform": f"{platform.system()} {platform.machine()}",
        "chip": asdict(sweep.chip),
        "toolchains": {family: each.describe() for family, each in sweep.toolchains.items()},
    }
    device: Runtime | Rig | None = None
    if sweep.host_compiler and sweep.npu:
        kernels = next(iter(sweep.toolchains.values()))
        device = set_up_cards(sweep.npu, sweep.chip, sweep.host_compiler, kernels, cache)
        environment["why_not_mspti"] = device.why_not_mspti
    elif sweep.host_compiler:
        device = build_runtime(sweep.host_compiler, cache)
        if sweep.device != "none":
            with Supervisor(device, cache, sweep.chip, sweep.seed) as supervisor:
                supervisor.start()
    if device and sweep.device != "none":
        method = Runner(device, cache, sweep.chip).method
        environment["device"] = {"kind": method.pop("device"), "soc": sweep.chip.name} | method
    save(work.probe_file, Probe(device, environment))
