"""Which of the cards that a process sees a sweep may use."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tilesweep.core.errors import UserError
from tilesweep.core.settings import Settings
from tilesweep.core.slurm import granted_indices
from tilesweep.measure.cards.card import Card, CardStatus
from tilesweep.measure.cards.leases import try_lease


@dataclass(frozen=True)
class Api:
    """A vendor's runtime, ACL or CUDA, through which a process sees cards."""

    name: str
    variable: str
    """It hides the cards that it doesn't list."""
    device: str
    """Our name for such a card, which is Slurm's usual one too."""

    @property
    def narrowed(self) -> bool:
        return bool(os.environ.get(self.variable))


def allowed(visible: list[Card], settings: Settings, api: Api, *, in_job: bool) -> list[Card]:
    """Return the visible cards that a sweep may use. In a cluster's job, Slurm alone decides."""
    cards = _granted(visible, settings, api, required=in_job)
    return cards if in_job else _choose(cards, settings.cards, api)


@contextlib.contextmanager
def holding_idle(cards: Sequence[Card]) -> Iterator[list[Card]]:
    """Lease the cards that no other sweep has, and yield them to be checked.

    The others need no check, since sweeps take turns on a card.
    """
    with contextlib.ExitStack() as leases:
        idle = []
        for card in cards:
            if lease := try_lease(card.lock):
                leases.enter_context(lease)
                idle.append(card)
        yield idle


def why_unusable(device: CardStatus) -> str | None:
    """Return why a card on which we have no worker can't be used, or None if it can."""
    if device.health == "Critical":
        return "is in critical health"
    if device.processes:
        names = [f"{pid} ({name})" if name else str(pid) for pid, name in device.processes.items()]
        return f"is in use by process {', '.join(names)}"
    return unlisted_use(device)


def unlisted_use(device: CardStatus) -> str | None:
    """Return the sign that a process which the driver doesn't list is using a card, if any."""
    whose = "a process that is not listed, as in another container"
    if device.busy_percent:
        return f"is {device.busy_percent}% busy with {whose}"
    return f"has {device.unlisted_mb} MiB in use by {whose}" if device.unlisted_mb else None


def to_skip(
    statuses: dict[Card, CardStatus], cards: Sequence[Card], *, in_job: bool
) -> dict[int, str]:
    """Return why each unusable card is skipped.

    Raises UserError if that is all of them, except in a cluster's job, which waits for them.
    """
    skipped = {card.id: why for card, device in statuses.items() if (why := why_unusable(device))}
    if len(skipped) == len(cards) and not in_job:
        raise UserError(
            f"No card is free: {describe(skipped)}. Wait, or name others in cards=. "
            "busy_cards=use measures all the same, and caches nothing."
        )
    return skipped


def describe(reasons: dict[int, str]) -> str:
    return "; ".join(f"card {card} {reason}" for card, reason in sorted(reasons.items()))


def _granted(visible: list[Card], settings: Settings, api: Api, *, required: bool) -> list[Card]:
    """Return the cards that Slurm gave this job, however the site makes that known."""
    gres = settings.gres or api.device
    if gres == "none":
        return visible
    must_know = required and not (api.narrowed or len(visible) == settings.cards_per_job)
    try:
        indices = granted_indices(gres)
    except UserError:
        # A container in someone's job has Slurm's variables, and not its commands.
        if must_know:
            raise
        indices = None
    if indices is None:
        if must_know:
            raise UserError(
                f"Slurm doesn't say which of the {len(visible)} cards are this job's. Its "
                f"gres.conf needs a File= for {gres}, or a prolog must set ${api.variable}."
            )
        return visible
    if len(visible) == len(indices):
        return [replace(card, granted=index) for card, index in zip(visible, indices, strict=True)]
    if api.narrowed:
        # The user narrowed them, or the site counts the two dies of an A3 as one.
        return visible
    if indices[-1] >= len(visible):
        raise UserError(
            f"Slurm gave this job cards {indices}, but {api.name} sees {len(visible)} cards."
        )
    return [replace(visible[index], granted=index) for index in indices]


def _choose(visible: list[Card], wanted: Sequence[int] | None, api: Api) -> list[Card]:
    ids = [card.id for card in visible]
    if missing := sorted(set(wanted or ()) - set(ids)):
        there = f"cards 0 to {len(ids) - 1}" if len(ids) > 1 else "only card 0"
        why = f" ${api.variable} renumbers its cards from 0." if api.narrowed else ""
        fact = f"{api.name} sees {there}.{why}"
        if ids != list(range(len(ids))):
            fact = f"Slurm gave this job {', '.join(map(str, ids))}."
        raise UserError(f"cards: there is no card {missing[-1]}. {fact}")
    return [card for card in visible if not wanted or card.id in wanted]
