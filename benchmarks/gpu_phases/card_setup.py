"""What both phases work with: the settings, the card, and the folder for the tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.backends.base import backend_of
from tilesweep.backends.nvidia.cards.gpus import Gpus, find_gpus, list_gpus, why_no_gpu
from tilesweep.backends.nvidia.toolchain.cuda import find_cuda
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.measure.cards.availability import describe
from tilesweep.sweep.resolve import load_settings


@dataclass(frozen=True)
class Setup:
    config: dict[str, Any]
    """The user's keys, and those that name the card."""
    rack: Gpus
    tables: Path

    @property
    def settings(self) -> Settings:
        return load_settings(self.config)

    @property
    def card(self) -> str:
        """The card and its software, for the title of a table."""
        rack = self.rack
        versions = (
            f"driver {rack.driver}, CUDA {rack.cuda.release}, cuBLAS {rack.vendor_gemm_release}"
        )
        return f"{rack.gpu.name} ({rack.gpu.arch}; {versions}; times are {rack.source})"


def find_setup(given: Mapping[str, Any], tables: Path) -> Setup:
    """Look at the cards, and refuse keys that don't suit them."""
    settings = load_settings(given)
    if why := why_no_gpu():
        raise UserError(f"{why}, and these checks need one. Run them on a machine that has one.")
    gpu = find_gpus(list_gpus(), find_cuda(), settings).gpu
    config = {"arch": gpu.arch, "soc": gpu.name, **given, "device": "gpu"}
    rack = backend_of(gpu.arch).choose_device(load_settings(config), in_job=False).rack
    assert isinstance(rack, Gpus)
    if not rack.free:
        raise UserError(f"No card is free: {describe(rack.skipped)}. busy_cards=use goes on.")
    return Setup(config, rack, tables)
