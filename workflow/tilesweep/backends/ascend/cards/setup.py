"""Choosing between the emulator and NPUs, and setting those up."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from tilesweep.backends.ascend.cards.inventory import take_inventory
from tilesweep.backends.ascend.cards.npus import Npus, find_npus, has_driver
from tilesweep.backends.ascend.toolchain import npu as npu_toolchain
from tilesweep.backends.ascend.toolchain.cann import find_cann
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import CardError, NodeError
from tilesweep.core.paths import without_folders
from tilesweep.core.settings import Settings
from tilesweep.core.status import L2Cache, Timer
from tilesweep.hardware.chip import Chip, find_chip
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import build_kernels
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain

ARCH_OF_SOC = {"Ascend910B": "a2", "Ascend910_93": "a3", "Ascend950": "950"}
WHY_NOT_MSPTI, WHY_NOT_L2_READER = "why_not_mspti", "why_not_l2_reader"


def wants_npu(settings: Settings) -> bool:
    return settings.device == "npu" or (settings.device == "auto" and has_driver())


def choose_device(settings: Settings, *, in_job: bool = False) -> tuple[Chip, Npus | None]:
    chip = find_chip(settings.arch, settings.soc)
    if not wants_npu(settings):
        asks_for_a_card = settings.l2_cache is L2Cache.WARM or settings.timer == "mspti"
        if asks_for_a_card and settings.device != "none":
            raise UserError("The emulator has a cold L2 and events only. Drop l2_cache and timer.")
        return chip, None
    # Someone with a card expects measurements, so never fall back unasked.
    try:
        npu = find_npus(find_cann(), settings, in_job=in_job)
        found = chip_of(npu)
        if found.arch != chip.arch or (settings.soc and found != chip):
            fix = f"Set arch={found.arch}" if found.arch != chip.arch else "Drop soc"
            raise UserError(f"This machine's cards are {found.name}. {fix}.")
        npu.check_driver(settings.driver)
    except UserError as error:
        if in_job:
            raise
        raise UserError(f"{error}\nTo run without a card, set device=emulator.") from None
    return found, npu


def arch_of_cards() -> str | None:
    return _arch_of(take_inventory(find_cann()).soc)


def _arch_of(soc: str) -> str | None:
    return next((arch for prefix, arch in ARCH_OF_SOC.items() if soc.startswith(prefix)), None)


def chip_of(npu: Npus) -> Chip:
    if arch := _arch_of(npu.soc):
        with contextlib.suppress(UserError):
            return find_chip(arch, npu.soc)
    raise UserError(
        f"This machine's cards are {npu.soc}, which tilesweep doesn't know. "
        "It supports the A2, A3 and 950 chips in hardware/chips.csv."
    )


def set_up_cards(
    npu: Npus, chip: Chip, host: Compiler, kernels: Toolchain, cache: Cache
) -> DeviceContext:
    """Build the device's libraries, and pick the timer by timing an empty kernel."""
    source = npu_toolchain.EMPTY_KERNEL
    empty = build_kernels([source], kernels, [], cache, keep_failures=False)[source]
    if empty.library is None:
        raise UserError(
            f"{kernels.compiler.name} of CANN {npu.cann.release} can't build an empty kernel: "
            f"{empty.error}\n'tilesweep doctor' says which step fails, and what to try."
        )
    library = cache.library_path(empty.library)
    runtime = npu_toolchain.build_runtime(host, npu.cann, kernels, cache)
    context, working = _try_flush(DeviceContext(npu, runtime, Timer.EVENTS), library, chip, cache)

    why_not = "timer=events"
    if npu.timer != "events":
        assert runtime.mspti
        why_not = runtime.mspti.error or _try_mspti(context, working, library, chip, cache)
    if why_not and npu.timer == "mspti":
        raise UserError(f"timer=mspti doesn't work here: {why_not}. Set timer=auto.")
    remarks: dict[str, str | None] = {WHY_NOT_MSPTI: without_folders(why_not)}
    reader = context.runtime.l2_reader
    if reader and reader.error and npu.l2_cache is L2Cache.COLD:
        remarks[WHY_NOT_L2_READER] = without_folders(reader.error)
    return replace(context, timer=Timer.EVENTS if why_not else Timer.MSPTI, remarks=remarks)


def _try_flush(
    context: DeviceContext, library: Path, chip: Chip, cache: Cache
) -> tuple[DeviceContext, int | None]:
    """Time the empty kernel, and return the context and the card with which that worked.

    If it fails with the L2 reader, it is tried without.
    """
    try:
        return context, Runner(context, cache, chip).try_empty_kernel(library)
    except NodeError as error:
        reader = context.runtime.l2_reader
        has_read = context.device.l2_cache is L2Cache.COLD and reader and reader.library
        # Cards that are only busy say nothing against the reader.
        failure = re.search(r"card \d+ failed: (.*?)(?:; card \d|\. Check with|$)", str(error))
        if not (has_read and failure):
            raise
    context = replace(context, runtime=context.runtime.without_l2_reader(f"with it, {failure[1]}"))
    return context, Runner(context, cache, chip).try_empty_kernel(library)


def _try_mspti(
    context: DeviceContext, card: int | None, library: Path, chip: Chip, cache: Cache
) -> str:
    """Return why MSPTI fails on a card that works with events, or "" if it works."""

    def check(supervisor: Supervisor, _: None) -> str:
        try:
            return supervisor.check_timer(library)
        except CardError as error:
            return str(error).rstrip(".")

    card_set = replace(
        context.device, cards=[each for each in context.device.cards if each.number == card]
    )
    (fault,) = Runner(replace(context, device=card_set, timer=Timer.MSPTI), cache, chip).map(
        check, [None]
    )
    return fault
