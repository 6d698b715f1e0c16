"""Errors that the user can fix."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input or a missing tool. It is shown as its message alone, with no traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them all."""
    options = list(choices)
    nearest = difflib.get_close_matches(word.lower(), options, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(options)}."
