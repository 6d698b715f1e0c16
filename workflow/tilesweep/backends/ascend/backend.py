"""Ascend's side of a sweep."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from tilesweep.backends.ascend.cards.npus import ACL, Npus, find_npus
from tilesweep.backends.ascend.cards.setup import choose_device, set_up_cards
from tilesweep.backends.ascend.toolchain import emulator, npu
from tilesweep.backends.ascend.toolchain.cann import OLDEST_CANN_FOR_950, Cann, find_cann, spell
from tilesweep.backends.ascend.toolchain.releases import why_unsupported
from tilesweep.backends.base import Choice, Device, Finding
from tilesweep.backends.checkouts import find_checkout, how_to_name, lacking_header
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.families.family import Family, Library
from tilesweep.hardware.chip import Chip, find_chip
from tilesweep.hardware.constants import calibration_for
from tilesweep.hardware.processor import find_processor
from tilesweep.measure.cards.context import DeviceContext
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import Compiler, find_clang
from tilesweep.toolchain.toolchain import Toolchain


class Ascend:
    api, without_a_card, more_mb = ACL, "emulator", 0

    def choose_device(self, settings: Settings, *, in_job: bool) -> Choice:
        _named_chip(settings)
        chip, cards = choose_device(settings, in_job=in_job)
        calibration = calibration_for(settings.calibration, chip.arch)
        device: Device = "npu" if cards else "none" if settings.device == "none" else "emulator"
        return Choice(device, find_chip(chip.arch, chip.name, calibration), cards, calibration)

    def expected_chip(self, settings: Settings) -> Chip:
        chip = _named_chip(settings)
        calibration_for(settings.calibration, chip.arch)
        return chip

    def site(
        self, settings: Settings, choice: Choice, host: Compiler
    ) -> Callable[[Family], Toolchain | str]:
        assert isinstance(choice.chip, Chip)
        cann = choice.rack.cann if isinstance(choice.rack, Npus) else None
        return _Site(host, cann, settings, choice.chip).toolchain_or_obstacle

    def emulator(self, host: Compiler, cache: Cache) -> emulator.Runtime:
        return emulator.build_runtime(host, cache)

    def find_toolkit(self) -> Cann:
        return find_cann()

    def cards_of_job(self, settings: Settings) -> Npus:
        return find_npus(find_cann(), settings, in_job=True)

    def set_up_cards(
        self, choice: Choice, host: Compiler, kernels: Toolchain, cache: Cache
    ) -> DeviceContext:
        assert isinstance(choice.rack, Npus)
        assert isinstance(choice.chip, Chip)
        return set_up_cards(choice.rack, choice.chip, host, kernels, cache)

    def check_up(self, settings: Settings, *, arch_is_given: bool) -> Iterator[Finding]:
        # Imported late, since it brings Arrow.
        from tilesweep.backends.ascend.checkup import check_up

        return check_up(settings, self.expected_chip(settings), arch_is_given=arch_is_given)


def _named_chip(settings: Settings) -> Chip:
    chip = find_processor(settings.arch, settings.soc)
    assert isinstance(chip, Chip)
    if settings.device == "gpu":
        raise UserError(f"device=gpu needs an NVIDIA arch, such as sm80, and not {chip.arch}.")
    return chip


class _Site:
    """It builds for a card if there is a `cann`, and else for the emulator."""

    def __init__(self, host: Compiler, cann: Cann | None, settings: Settings, chip: Chip) -> None:
        self._host, self._cann, self._settings, self._chip = host, cann, settings, chip
        # A toolchain hashes its headers, so make each once.
        self._toolchain = functools.cache(self._make_toolchain)

    def toolchain_or_obstacle(self, family: Family) -> Toolchain | str:
        library, cann = family.library, self._cann
        if cann and self._chip.arch == "950" and cann.version < OLDEST_CANN_FOR_950:
            return f"the 950 needs CANN {spell(OLDEST_CANN_FOR_950)}, and you have {cann.release}"
        if library is None:
            if cann and cann.version < (oldest := npu.OLDEST_CANN_FOR_ASCENDC):
                return f"its AscendC needs CANN {spell(oldest)}, and you have {cann.release}"
            return self._toolchain(None, None, False)
        checkout = find_checkout(library, self._settings)
        if checkout is None:
            return how_to_name(library)
        if reason := why_unsupported(library, checkout, cann) or lacking_header(family, checkout):
            return reason
        return self._toolchain(library, checkout, family.mixed and cann is not None)

    def _make_toolchain(
        self, library: Library | None, checkout: Path | None, mixed: bool
    ) -> Toolchain | str:
        if self._cann:
            return npu.kernel_toolchain(self._cann, self._chip, library, checkout, mixed=mixed)
        if not library or not library.needs_clang or self._host.is_clang:
            return emulator.kernel_toolchain(self._host, self._chip, library, checkout)
        if clang := find_clang():
            return emulator.kernel_toolchain(clang, self._chip, library, checkout)
        return f"install clang++, which {library.name} needs on the emulator"
