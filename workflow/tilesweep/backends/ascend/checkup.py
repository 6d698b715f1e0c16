"""The checks of `tilesweep doctor` for Ascend."""

from collections.abc import Generator, Iterator

from tilesweep.backends.ascend.cards.npus import DRIVER_DEVICE, Npus, find_npus
from tilesweep.backends.ascend.cards.setup import (
    WHY_NOT_L2_READER,
    WHY_NOT_MSPTI,
    chip_of,
    wants_npu,
)
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.ascend.toolchain.cann import Cann, find_cann
from tilesweep.backends.ascend.toolchain.npu import EMPTY_KERNEL, build_runtime
from tilesweep.backends.ascend.toolchain.releases import (
    fitting_release,
    release_of,
    why_unsupported,
)
from tilesweep.backends.base import Backend, DeviceChoice, Finding
from tilesweep.backends.checkouts import find_checkout
from tilesweep.backends.checkup import VendorChecks, check_cards, check_kernels, plain_families
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.core.status import Source, Timer
from tilesweep.families.family import Library
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.toolchain.compiler import host_compiler

_ADVICE = {
    "compile": "Source CANN's set_env.sh. To change a flag, set add_flags or remove_flags.",
    "link": "Check that the toolkit is whole. To add a library, set add_flags=-lNAME.",
    "load": "Source CANN's set_env.sh. For an undefined symbol, set add_flags=-lNAME.",
    "launch": (
        "Check that the driver, the firmware and CANN match, and read CANN's log in ~/ascend/log. "
        "If it finds no kernel, try remove_flags=-fvisibility=hidden."
    ),
    "time": "Check that the driver, the firmware and CANN match, and stop other profilers.",
    "build": "Check your versions against docs/npu.md, or change flags with add_flags.",
    "run": "Check that the driver, the firmware and CANN match, or try another in cards=.",
    "vendor_gemm": "Install CANN's operators for this chip.",
}
_EMULATOR_ADVICE = _ADVICE | {
    "compile": "Check add_flags and remove_flags, or name another C++17 compiler in $CXX."
}


def check_up(backend: Backend, settings: Settings, *, arch_is_given: bool) -> Iterator[Finding]:
    chip = backend.expected_chip(settings)
    has_compiler = yield from _check_compiler()
    on_cards, cann, npu = wants_npu(settings), None, None
    if on_cards:
        cann = yield from _check_cann()
    else:
        why = f"device={settings.device}"
        why = f"There is no {DRIVER_DEVICE}" if settings.device == "auto" else why
        yield Finding("note", "NPU", f"{why}, so sweeps use the emulator and measure nothing.")
    if cann and (found := (yield from _check_cards(cann, settings, arch_is_given=arch_is_given))):
        npu, chip = found

    families = plain_families(all_families().values(), chip)
    # Of each library, the first family on the cube cores alone, and the first that is mixed.
    samples = {(family.library, family.mixed): family for family in reversed(families)}
    for library in dict.fromkeys(library for library, _ in samples if library):
        finding = _check_library(library, settings, cann)
        if finding.level == "FAIL" or not find_checkout(library, settings):
            samples = {key: family for key, family in samples.items() if family.library != library}
        yield finding
    if has_compiler and (npu or not on_cards):
        choice = DeviceChoice(npu or Emulator(), chip)
        checks = VendorChecks(
            EMPTY_KERNEL,
            lambda host, kernels, cache: build_runtime(host, find_cann(), kernels, cache),
            _ADVICE if npu else _EMULATOR_ADVICE,
        )
        context = yield from check_kernels(
            backend, list(samples.values()), settings, choice, checks
        )
        yield from _check_context(context) if context and npu else ()


def _check_context(context: DeviceContext) -> Iterator[Finding]:
    if cause := context.remarks.get(WHY_NOT_L2_READER):
        yield Finding("note", "cold", f"The flush of L2 lacks its read kernel: {cause}.")
    if context.timer is Timer.MSPTI:
        yield Finding("ok", "timer", "MSPTI")
    else:
        cause = context.remarks[WHY_NOT_MSPTI]
        yield Finding("note", "timer", f"Events, since MSPTI is not used: {cause}.")


def _check_compiler() -> Generator[Finding, None, bool]:
    try:
        yield Finding("ok", "compiler", host_compiler().version)
    except UserError as error:
        yield Finding("FAIL", "compiler", str(error))
        return False
    return True


def _check_cann() -> Generator[Finding, None, Cann | None]:
    try:
        cann = find_cann()
    except UserError as error:
        yield Finding("FAIL", "CANN", str(error))
        return None
    yield Finding("ok", "CANN", f"{cann.release} in {cann.home}, with {cann.compiler.version}")
    return cann


def _check_cards(
    cann: Cann, settings: Settings, *, arch_is_given: bool
) -> Generator[Finding, None, tuple[Npus, Chip] | None]:
    try:
        npu = find_npus(cann, settings)
        chip = chip_of(npu)
    except UserError as error:
        yield Finding("FAIL", "cards", str(error))
        return None
    free = yield from check_cards(npu, chip, settings, arch_is_given=arch_is_given)
    if free and npu.source is Source.EMULATED:
        yield Finding("note", "cards", "This ACL is the emulator's, so it measures nothing.")
    return (free, chip) if free else None


def _check_library(library: Library, settings: Settings, cann: Cann | None) -> Finding:
    name, fitting = library.name, fitting_release(library, cann).tag
    try:
        checkout = find_checkout(library, settings)
    except UserError as error:
        return Finding("FAIL", name, str(error))
    if checkout is None:
        setting = f"{library.setting}= or ${library.variable}"
        return Finding("note", name, f"For its families, set {setting} to a checkout of {fitting}.")
    if reason := why_unsupported(library, checkout, cann):
        return Finding("FAIL", name, f"{checkout}: {reason}.")
    release = release_of(library, checkout)
    assert release
    if release.is_exactly(checkout):
        return Finding("ok", name, f"{release.tag} in {checkout}")
    near = f"{checkout} differs from {release.tag}, which was tried, and is built as that"
    return Finding(
        "note", name, f"{near}. If kernels fail, run 'git checkout {release.tag}' in it."
    )
