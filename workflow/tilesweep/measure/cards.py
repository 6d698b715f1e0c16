"""Which cards this machine has, and which of them a sweep may use."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tilesweep.cluster.slurm import granted_indices, node_name
from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.core.status import L2Cache, Source
from tilesweep.measure.inventory import take_inventory
from tilesweep.measure.leases import try_lease
from tilesweep.measure.smi import WITHOUT_IT, Smi, SmiDevice, read_smi
from tilesweep.toolchain.cann import Cann

DRIVER_DEVICE = Path("/dev/davinci_manager")

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Card:
    """One of ACL's devices. Each die of an A3 is one."""

    id: int
    """As for aclrtSetDevice and `cards=`."""
    logical_id: int
    """As for the driver and $ASCEND_RT_VISIBLE_DEVICES."""
    granted: int | None = None
    """Slurm's index for it on this node, if Slurm gave it to this job."""
    emulated: bool = False

    @property
    def number(self) -> int:
        """For the user. In a Slurm job, nearly every card would have the `id` 0."""
        return self.id if self.granted is None else self.granted

    @property
    def lock(self) -> int | str:
        """A job that sees only its own cards also has logical ids from 0."""
        if self.emulated:
            return f"emulated-{node_name()}-{self.number}"
        return self.logical_id if self.granted is None else self.granted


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


def find_npu(cann: Cann, settings: Settings, *, in_job: bool = False) -> Npu:
    """`in_job` says that this is one of a cluster's jobs. It waits for a card that is busy."""
    inventory = take_inventory(cann)
    cards = _granted(_visible_cards(inventory.count), settings, required=in_job)
    cards = cards if in_job else _choose(cards, settings.cards)
    driver = None
    skipped: dict[int, str] = {}
    if settings.busy_cards == "skip":
        driver, skipped = _survey(cards, inventory.count)
    if len(skipped) == len(cards) and not in_job:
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
    given = os.environ.get(VISIBLE)
    if not given:
        return [Card(index, index) for index in range(count)]
    listed = re.match(r"[0-9,]*", given)
    logical_ids = [int(word) for word in re.findall(r"\d+", listed[0] if listed else "")][:count]
    if len(logical_ids) < count or logical_ids != sorted(set(logical_ids)):
        raise UserError(f"${VISIBLE} is {given!r}. List ids in ascending order, such as 0,2,3.")
    return [Card(index, logical_id) for index, logical_id in enumerate(logical_ids)]


def _granted(visible: list[Card], settings: Settings, *, required: bool) -> list[Card]:
    """Keep to the cards that Slurm gave this job, however the site makes that known."""
    if settings.gres == "none":
        return visible
    try:
        indices = granted_indices(settings.gres)
    except UserError:
        # A container in someone's job has Slurm's variables, and not its commands.
        if required and not _confined(visible, settings):
            raise
        indices = None
    if indices is None:
        if required and not _confined(visible, settings):
            raise UserError(
                f"Slurm doesn't say which of the {len(visible)} cards are this job's. Its "
                f"gres.conf needs a File= for {settings.gres}, or a prolog must set ${VISIBLE}."
            )
        return visible
    if len(visible) == len(indices):
        return [replace(card, granted=index) for card, index in zip(visible, indices, strict=True)]
    if os.environ.get(VISIBLE):
        # The user narrowed them, or the site counts the two dies of an A3 as one.
        return visible
    if indices[-1] >= len(visible):
        raise UserError(f"Slurm gave this job cards {indices}, but ACL sees {len(visible)} cards.")
    return [replace(visible[index], granted=index) for index in indices]


def _confined(visible: list[Card], settings: Settings) -> bool:
    return bool(os.environ.get(VISIBLE)) or len(visible) == settings.cards_per_job


def _choose(visible: list[Card], wanted: Sequence[int] | None) -> list[Card]:
    ids = [card.id for card in visible]
    if missing := sorted(set(wanted or ()) - set(ids)):
        there = f"cards 0 to {len(ids) - 1}" if len(ids) > 1 else "only card 0"
        why = f" ${VISIBLE} renumbers its cards from 0." if os.environ.get(VISIBLE) else ""
        fact = f"ACL sees {there}.{why}"
        if ids != list(range(len(ids))):
            fact = f"Slurm gave this job {', '.join(map(str, ids))}."
        raise UserError(f"cards: there is no card {missing[-1]}. {fact}")
    return [card for card in visible if not wanted or card.id in wanted]


def _survey(cards: Sequence[Card], count: int) -> tuple[str, dict[int, str]]:
    """A leased card is with another sweep, which takes turns, so it counts as free."""
    with contextlib.ExitStack() as leases:
        idle = []
        for card in cards:
            if lease := try_lease(card.lock):
                leases.enter_context(lease)
                idle.append(card)
        smi = read_smi()
    if not os.environ.get(VISIBLE) and len(smi.devices) != count:
        raise UserError(f"npu-smi lists {len(smi.devices)} devices, and ACL {count}. {WITHOUT_IT}")
    reasons = {card.id: why_unusable(device_of(card, smi)) for card in idle}
    return smi.driver, {card: reason for card, reason in reasons.items() if reason}
