"""What both phases work with: the settings, the card, and the folder for the tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.backends.nvidia.cards.gpus import Gpus, find_gpus, list_gpus, why_no_gpu
from tilesweep.backends.nvidia.toolchain.cuda import find_cuda
from tilesweep.backends.registry import backend_of
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.measure.cards.availability import describe
from tilesweep.sweep.resolve import load_settings


@dataclass(frozen=True)
class Setup:
    config: dict[str, Any]
    """The user's keys, and those that name the card."""
    card_set: Gpus
    tables: Path

    @property
    def settings(self) -> Settings:
        return load_settings(self.config)

    @property
    def card(self) -> str:
        """The card and its software, for the title of a table."""
        cards = self.card_set
        versions = f"CUDA {cards.cuda.release}, cuBLAS {cards.vendor_gemm_release}"
        about = f"{cards.gpu.arch}; driver {cards.driver}, {versions}; times are {cards.source}"
        return f"{cards.gpu.name} ({about})"


def find_setup(given: Mapping[str, Any], tables: Path) -> Setup:
    """Look at the cards, and refuse keys that don't suit them."""
    settings = load_settings(given)
    if why := why_no_gpu():
        raise UserError(f"{why}, and these checks need one. Run them on a machine that has one.")
    gpu = find_gpus(list_gpus(), find_cuda(), settings).gpu
    config = {"arch": gpu.arch, "soc": gpu.name, **given, "device": "gpu"}
    card_set = backend_of(gpu.arch).choose_device(load_settings(config), in_job=False).device
    assert isinstance(card_set, Gpus)
    if not card_set.free:
        raise UserError(f"No card is free: {describe(card_set.skipped)}. busy_cards=use goes on.")
    return Setup(config, card_set, tables)
