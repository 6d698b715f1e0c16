"""A GPU's clocks and power limit, which are part of the key of every time taken on it.

NVML can lock a clock, but has no call that reads the lock back. So the worker reads the clocks
under a load too light for the power limit to matter, where they rise as far as they are allowed.
"""

import re
from dataclasses import asdict, dataclass

from tilesweep.store.cache import Cache

_TOLERANCE, _DESKTOP_TOLERANCE = 0.02, 0.05
# The highest clock of these follows their temperature.
_DESKTOP = re.compile("GeForce|RTX|Quadro|TITAN")
_WORDS = {
    "sm_clock_mhz": ("SM clock", "MHz"),
    "memory_clock_mhz": ("memory clock", "MHz"),
    "power_limit_w": ("power limit", "W"),
}


@dataclass(frozen=True)
class Clocks:
    """A GPU's clocks and power limit.

    Each is None where NVML doesn't give it, and the clocks also while the card is too hot.
    """

    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    power_limit_w: int | None = None

    def difference(self, expected: "Clocks", card_name: str) -> str:
        """Return how this reading differs from the sweep's, or "". Its None figures are ignored."""
        sm_tolerance = _DESKTOP_TOLERANCE if _DESKTOP.search(card_name) else _TOLERANCE
        for field, (what, unit) in _WORDS.items():
            found, wanted = getattr(self, field), getattr(expected, field)
            tolerance = sm_tolerance if field == "sm_clock_mhz" else 0
            if found is not None and (wanted is None or abs(found - wanted) > tolerance * wanted):
                sweeps = "not known" if wanted is None else f"{wanted} {unit}"
                return f"the card's {what} is {found} {unit}, and the sweep's is {sweeps}"
        return ""


def as_first_read(reading: Clocks, card_name: str, cache: Cache) -> Clocks:
    """Return the cache's earliest reading that is like this one, which may be this one.

    So a clock that wavers by a step keeps one key.
    """
    journal = cache.journal("gpu-clocks")
    for record in reversed(journal.records(card_name)):
        known = Clocks(**{field: record.get(field) for field in _WORDS})
        if not reading.difference(known, card_name) and not known.difference(reading, card_name):
            return known
    journal.append(card_name, asdict(reading))
    return reading
