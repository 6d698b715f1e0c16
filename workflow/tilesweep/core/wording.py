"""Wording that messages share."""


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as '1 row' or '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
