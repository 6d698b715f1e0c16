"""Which cards this machine has, and which of them a sweep may use."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.core.status import L2Cache, Source
from tilesweep.measure.inventory import take_inventory
from tilesweep.measure.leases import try_lease
from tilesweep.measure.smi import WITHOUT_IT, Smi, SmiDevice, read_smi
from tilesweep.toolchain.cann import Cann

DRIVER_DEVICE = Path("/dev/davinci_manager")

_VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Card:
    """One of ACL's devices. Each die of an A3 is one."""

    id: int
    """As for aclrtSetDevice and `cards=`."""
    logical_id: int
    """As for the driver and $ASCEND_RT_VISIBLE_DEVICES."""


@dataclass(frozen=True)
class Npu:
    """This machine's cards, and how the settings ask to measure on them."""

    cann: Cann
    soc: str
    source: Source
    driver: str | None
    """Its version. None if npu-smi is not to be asked, so that nobody watches the cards."""
    cards: list[Card]
    skipped: dict[int, str]
    """Why some of `cards` could not be used at the start. They are once they can."""
    timer: Literal["auto", "mspti", "events"]
    l2_cache: L2Cache

    @property
    def watched(self) -> bool:
        return self.driver is not None

    @property
    def free(self) -> list[int]:
        return [card.id for card in self.cards if card.id not in self.skipped]


def has_driver() -> bool:
    return DRIVER_DEVICE.exists()


def find_npu(cann: Cann, settings: Settings) -> Npu:
    inventory = take_inventory(cann)
    cards = _choose(_visible_cards(inventory.count), settings.cards)
    driver = None
    skipped: dict[int, str] = {}
    if settings.busy_cards == "skip":
        driver, skipped = _survey(cards, inventory.count)
    if len(skipped) == len(cards):
        raise UserError(
            f"No card is free: {describe(skipped)}. Wait, or name others in cards=. "
            "busy_cards=use measures all the same, and caches nothing."
        )
    source = Source.EMULATED if inventory.emulated else Source.MEASURED
    return Npu(
        cann, inventory.soc, source, driver, cards, skipped, settings.timer, settings.l2_cache
    )


def why_unusable(device: SmiDevice) -> str | None:
    """For a card on which we have no worker."""
    if device.health == "Critical":
        return "is in critical health"
    if device.processes:
        names = [f"{pid} ({name})" if name else str(pid) for pid, name in device.processes.items()]
        return f"is in use by process {', '.join(names)}"
    return None


def describe(reasons: dict[int, str]) -> str:
    return "; ".join(f"card {card} {reason}" for card, reason in sorted(reasons.items()))


def device_of(card: Card, smi: Smi) -> SmiDevice:
    if card.logical_id >= len(smi.devices):
        raise UserError(f"'npu-smi info' doesn't list card {card.id}. {WITHOUT_IT}")
    return smi.devices[card.logical_id]


def _visible_cards(count: int) -> list[Card]:
    """Like ACL, read the variable up to its first stray character, or its first unknown id."""
    given = os.environ.get(_VISIBLE)
    if not given:
        return [Card(index, index) for index in range(count)]
    listed = re.match(r"[0-9,]*", given)
    logical_ids = [int(word) for word in re.findall(r"\d+", listed[0] if listed else "")][:count]
    if len(logical_ids) < count or logical_ids != sorted(set(logical_ids)):
        raise UserError(f"${_VISIBLE} is {given!r}. List ids in ascending order, such as 0,2,3.")
    return [Card(index, logical_id) for index, logical_id in enumerate(logical_ids)]


def _choose(visible: list[Card], wanted: Sequence[int] | None) -> list[Card]:
    if wanted and max(wanted) >= len(visible):
        there = f"cards 0 to {len(visible) - 1}" if len(visible) > 1 else "only card 0"
        why = f" ${_VISIBLE} renumbers its cards from 0." if os.environ.get(_VISIBLE) else ""
        raise UserError(f"cards: there is no card {max(wanted)}. ACL sees {there}.{why}")
    return [card for card in visible if not wanted or card.id in wanted]


def _survey(cards: Sequence[Card], count: int) -> tuple[str, dict[int, str]]:
    """A leased card is with another of our sweeps, which takes turns, so it counts as free."""
    with ExitStack() as leases:
        idle = []
        for card in cards:
            if lease := try_lease(card.logical_id):
                leases.enter_context(lease)
                idle.append(card)
        smi = read_smi()
    if not os.environ.get(_VISIBLE) and len(smi.devices) != count:
        raise UserError(f"npu-smi lists {len(smi.devices)} devices, and ACL {count}. {WITHOUT_IT}")
    reasons = {card.id: why_unusable(device_of(card, smi)) for card in idle}
    return smi.driver, {card: reason for card, reason in reasons.items() if reason}
