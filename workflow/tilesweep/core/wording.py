"""Wording that messages share."""

from collections.abc import Mapping


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as '1 row' or '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spelt(keys: Mapping[str, object]) -> str:
    """Write keys as a command line has them, such as `op=quant bias=true`."""
    return " ".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in keys.items()
    )
