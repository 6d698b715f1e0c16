"""Which CANN and which CATLASS go together, and how each is compiled."""

import re
import shutil
from unittest.mock import Mock

import pytest

from support import CHIP, measurements
from tilesweep.backends import builders
from tilesweep.backends.ascend.backend import Ascend
from tilesweep.backends.ascend.cards.npus import Npus
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.ascend.toolchain import npu
from tilesweep.backends.ascend.toolchain.cann import find_cann
from tilesweep.backends.base import DeviceChoice
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip

V1_4 = ("basic_matmul", "splitk_matmul", "basic_matmul_tla")
V1_5 = (*V1_4, "strided_batched_matmul_tla")
V1_6 = (*V1_5, "batched_matmul_tla")


def outcome(family, catlass, *, on_card=True, arch="a2"):
    settings, cards = parse_settings({"catlass": catlass}), Mock(Npus, cann=find_cann())
    choice = DeviceChoice(cards if on_card else Emulator(), find_chip(arch))
    found = builders.find_builders(Ascend(), [all_families()[family]], settings, choice)
    return (found.toolchains | found.obstacles)[family]


@pytest.mark.parametrize(
    ("release", "headers", "family", "words"),
    [
        ("8.2.RC1", V1_6, "00_basic_matmul", "you have 8.2.RC1; run 'git checkout v1.5.0'"),
        ("8.3.RC2", V1_4, "00_basic_matmul", "supported; run 'git checkout v1.5.0'"),
        ("9.0.0", V1_4, "00_basic_matmul", "run 'git checkout v1.6.3'"),
        ("8.3.RC2", V1_5, "ascendc_matmul", "needs CANN 8.5, and you have 8.3.RC2"),
        ("8.5.0", V1_6, "27_matmul_gelu", "has no catlass/gemm/kernel/matmul_activation.hpp"),
        ("8.5.0", V1_5, "43_ascend950_basic_matmul", "the 950 needs CANN 9.0"),
    ],
)
def test_a_mismatch_names_its_fix(machine, release, headers, family, words):
    machine.set_release(release)
    arch = all_families()[family].archs[0]
    assert words in outcome(family, machine.catlass(*headers), arch=arch)


def test_an_unsupported_catlass_is_named_on_the_emulator_too(machine):
    assert "older than v1.5.0" in outcome("00_basic_matmul", machine.catlass(*V1_4), on_card=False)


def test_the_checkout_picks_the_style_and_the_family_its_cores(machine):
    older = machine.catlass(*V1_5)
    assert "--cce-aicore-arch=dav-c220-cube" in outcome("00_basic_matmul", older).flags
    assert "--cce-aicore-arch=dav-c220" in outcome("09_splitk_matmul", older).flags
    assert "--npu-arch=dav-2201" in outcome("ascendc_matmul", older).flags
    current = outcome("09_splitk_matmul", machine.catlass(*V1_6))
    assert {"--npu-arch=dav-2201", "-DCATLASS_ARCH=2201"} <= set(current.flags)


def test_a_kernels_key_has_cann_and_not_its_path(machine, monkeypatch):
    before = npu.kernel_toolchain(find_cann(), CHIP).identity
    machine.home = machine.home.rename(machine.folder / "moved")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(machine.home))
    machine.set_release("8.5.0")
    assert npu.kernel_toolchain(find_cann(), CHIP).identity == before
    machine.set_release("8.5.1")
    assert npu.kernel_toolchain(find_cann(), CHIP).identity != before


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("include/acl", "has no include/acl/acl.h"),
        ("*-linux/ccec_compiler", "CANN's compiler, bisheng, is neither in"),
        ("*-linux", "The version of CANN in"),
    ],
)
def test_a_broken_install_is_an_error(machine, monkeypatch, missing, words):
    monkeypatch.setenv("PATH", str(machine.folder))
    shutil.rmtree(next(machine.home.glob(missing)))
    with pytest.raises(UserError, match=re.escape(words)):
        find_cann()


def test_a_cann_before_8_2_is_refused(machine):
    machine.set_release("8.1.RC1")
    with pytest.raises(UserError, match=r"CANN 8\.1\.RC1 is too old"):
        find_cann()


@pytest.mark.long
def test_cann_8_2_runs_a_sweep_in_the_older_style(machine, monkeypatch):
    """Our own kernel stands in for one of CATLASS's, so that this needs no checkout."""
    machine.set_release("8.2.RC1")
    families = all_families()
    library = families["00_basic_matmul"].library
    ours = families["ascendc_matmul"]
    monkeypatch.setitem(families, ours.name, type(ours)(**vars(ours) | {"library": library}))
    rows = measurements(machine.sweep(catlass=machine.catlass(*V1_5)))
    assert list(rows["status"]) == ["ok", "ok"]
    compiling, linking = machine.commands()[-2:]
    assert {"cce", "-DCATLASS_BUILD_LEGACY"} <= set(compiling)
    assert "--cce-fatobj-link" in linking
    assert machine.events("rtGetC2cCtrlAddr")
    assert not machine.events("aclrtGetHardwareSyncAddr")


def test_with_nothing_that_cann_can_build_a_sweep_only_predicts(machine):
    machine.set_release("8.2.RC1")
    rows = measurements(machine.sweep(families=None))
    assert set(zip(rows["status"], rows["source"], strict=True)) == {("not_built", "predicted")}
    assert not machine.events("open")
