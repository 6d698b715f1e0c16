"""A test install of CANN, whose compiler and libraries are the emulator's, and cards for it.

It has none of CANN's code. tests/fakes/cann has its sources.
"""

import json
import os
import platform
import shutil
import sys
from dataclasses import asdict

import pytest

from support import CHIP, FAKES, SMALL_SWEEP
from tilesweep.backends.ascend.toolchain.emulator import build_runtime
from tilesweep.core.paths import NATIVE
from tilesweep.families.catlass.common import CATLASS
from tilesweep.measure.cards import card_lease, pool
from tilesweep.stages.in_process import run_stages
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import host_compiler

SOURCES = FAKES / "cann"
HOST = f"{platform.machine()}-linux"
OVER_THE_EMULATOR = ["mspti", "nnopbase", "ascend_hal"]
THE_EMULATOR = ["runtime", "ascendc_runtime", "profapi", "mmpa", "ascend_dump", "c_sec"]
THE_EMULATOR += ["error_manager", "tiling_api", "platform"]

# Two kernels that are far apart, with the default tile outside them.
SWEEP = SMALL_SWEEP | {"device": "npu", "space": SMALL_SWEEP["space"] | {"l1_n": [64]}}
SWEEP["space"]["l1_m"] = [16, 96]


def write_program(path, module, *arguments):
    path.parent.mkdir(parents=True, exist_ok=True)
    code = f"import runpy; runpy.run_path({str(SOURCES / module)!r})['main'](*{arguments!r})"
    path.with_suffix(".py").write_text(code)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "$0.py" "$@"\n')
    path.chmod(0o755)


def install(home, emulator):
    compiler, emulator_headers = host_compiler(), NATIVE / "emulator" / "include"
    shutil.copytree(SOURCES / "include", home / "include")
    (home / "include/emulated_acl.h").symlink_to(emulator_headers / "acl/acl.h")
    for folder in ("asc/include", "compiler/tikcpp/tikcfw"):
        (home / folder).parent.mkdir(parents=True)
        (home / folder).symlink_to(emulator_headers)
    flags = list(CATLASS.emulator_flags) if compiler.is_clang else []
    bisheng = home / HOST / "ccec_compiler/bin/bisheng"
    write_program(bisheng, "bisheng.py", list(compiler.command), flags)
    write_program(home / "driver/npu-smi", "npu_smi.py")

    libraries = home / "lib64"
    libraries.mkdir()
    shutil.copy(emulator, libraries / "libtilesweep_acl.so")
    unit = home / "cards.cpp"
    unit.write_text("".join(f'#include "{source}"\n' for source in SOURCES.glob("*.cpp")))
    compiler.run(
        [
            *("-std=c++17", "-O1", "-shared", "-fPIC", f"-I{home}/include"),
            f"-I{emulator_headers}",
            *(f"-I{home}/include/mspti", unit, "-o", libraries / "libascendcl.so"),
            *("-Wl,-soname,libascendcl.so,--no-as-needed", libraries / "libtilesweep_acl.so"),
            "-ldl",
        ]
    )
    for source in SOURCES.glob("operators/*.cpp"):
        flags = ["-std=c++17", "-shared", "-fPIC", "-Wl,-z,lazy"]
        compiler.run([*flags, source, "-o", libraries / f"libopapi_{source.stem}.so"])
    for names, target in ((OVER_THE_EMULATOR, "ascendcl"), (THE_EMULATOR, "tilesweep_acl")):
        for name in names:
            (libraries / f"lib{name}.so").symlink_to(f"lib{target}.so")


class Machine:
    """Two 910B3 cards with CANN 8.5.0, until a test changes that."""

    def __init__(self, folder, patch):
        self.folder, self.home, self.cache_dir = folder, folder / "cann", folder / "cache"
        self._patch = patch
        for name in ("log", "commands", "strangers"):
            (folder / name).write_text("")
        self.set_chip(CHIP)
        self.set_release("8.5.0")
        self.set(dir=folder)
        patch.setenv("ASCEND_HOME_PATH", str(self.home))
        patch.setenv("TILESWEEP_LOCK_DIR", str(folder / "locks"))
        patch.setenv("PATH", f"{self.home / 'driver'}{os.pathsep}{os.environ['PATH']}")
        patch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
        patch.setattr(pool, "POLL_S", 0.02)
        patch.setattr(card_lease, "LINGER_S", 0.04)
        self.config = SWEEP | {"cache_dir": str(self.cache_dir)}

    def set(self, **settings):
        for name, value in settings.items():
            self._patch.setenv(f"STANDIN_{name.upper()}", str(value))

    def set_chip(self, chip):
        (self.folder / "chip").write_text(" ".join(f"{k}={v}" for k, v in asdict(chip).items()))

    def set_release(self, release):
        record = f"package_name=Ascend-cann-toolkit\nversion={release}\npath={self.home}\n"
        (self.home / HOST / "ascend_toolkit_install.info").write_text(record)

    def occupy(self, *logical_ids):
        (self.folder / "strangers").write_text(" ".join(map(str, logical_ids)))

    def events(self, word):
        """Return the process and the logical id for each time that this was logged."""
        lines = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [(int(pid), int(card)) for said, pid, card in lines if said == word]

    def commands(self):
        return [json.loads(line) for line in (self.folder / "commands").read_text().splitlines()]

    def sweep(self, **changes):
        return run_stages(self.config | changes, self.folder / "out")

    def catlass(self, *headers):
        """Make a checkout that has only empty files."""
        checkout = self.folder / "catlass"
        for header in ("catlass/catlass.hpp", *(f"catlass/gemm/kernel/{h}.hpp" for h in headers)):
            (checkout / "include" / header).parent.mkdir(parents=True, exist_ok=True)
            (checkout / "include" / header).touch()
        return str(checkout)


@pytest.fixture(scope="session")
def installed(runtime_cache, tmp_path_factory):
    """The install, and a cache with the device's libraries and the usual sweep's kernels."""
    if sys.platform != "linux":
        pytest.skip("CANN is for Linux")
    folder, cache = tmp_path_factory.mktemp("installed"), Cache(runtime_cache)
    install(folder / "cann", cache.library_path(build_runtime(host_compiler(), cache).linked))
    with pytest.MonkeyPatch.context() as patch:
        machine = Machine(folder, patch)
        # No test has this seed, so they share no measurements.
        machine.sweep(seed=1)
    shutil.rmtree(folder / "out")
    return folder


@pytest.fixture
def machine(installed, tmp_path, monkeypatch):
    return Machine(shutil.copytree(installed, tmp_path / "machine", symlinks=True), monkeypatch)
