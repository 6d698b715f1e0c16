"""Lengths of time as users write them: 90s, 30m, 12h, 7d."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_S = 3650 * 86400


def seconds_in(text: str) -> float:
    """Return the seconds in a duration such as `30m`.

    A bare number is refused, since Slurm would read it as minutes and cron users as seconds.
    """
    if text == "0":
        return 0
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd])", text)
    if not found:
        raise ValueError("give a number and a unit, such as 90s, 30m, 12h or 7d")
    seconds = float(found[1]) * _UNITS[found[2]]
    if seconds > _LONGEST_S:
        raise ValueError("the most is 3650d")
    return seconds
