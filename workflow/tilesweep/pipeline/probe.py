"""Stage: build the device's libraries, check that they work, and record the environment."""

import platform
from dataclasses import asdict
from typing import Any

from tilesweep.measure.measurement import METHOD
from tilesweep.measure.supervisor import Supervisor
from tilesweep.pipeline.sweep import Probe
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.files import save
from tilesweep.toolchain.emulator import build_runtime


def probe(work: Workspace) -> None:
    sweep = work.sweep()
    cache = Cache(sweep.cache_dir)
    environment: dict[str, Any] = {
        "platform": f"{platform.system()} {platform.machine()}",
        "chip": asdict(sweep.chip),
        "toolchains": {
            family: {
                "compiler": toolchain.compiler.version,
                "flags": toolchain.flags,
                "headers": toolchain.headers_digest,
            }
            for family, toolchain in sweep.toolchains.items()
        },
    }
    runtime = build_runtime(sweep.host_compiler, cache) if sweep.host_compiler else None
    if runtime and sweep.device != "none":
        with Supervisor(runtime, cache, sweep.chip, sweep.seed) as supervisor:
            chip_name = supervisor.start()
        environment["device"] = {
            "kind": sweep.device,
            "soc": chip_name,
            "runtime": runtime.version,
            "method": METHOD,
        }
    save(work.probe_file, Probe(runtime, environment))
