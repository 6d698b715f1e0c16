"""Errors that the user can fix."""

import contextlib
import difflib
import errno
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


class UserError(Exception):
    """Bad input or a missing tool. It is shown as its message alone, with no traceback."""


def place_of(error: Exception, file: Path) -> str:
    """Return a user's file, with the last of its lines that the traceback passes through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    return f"{file}, line {lines[-1]}" if lines else str(file)


@contextlib.contextmanager
def blaming(subject: str, file: Path | None = None) -> Iterator[None]:
    """Turn an exception in a user's code into a message, which starts with `subject`."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        failure = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        place = f" ({place_of(error, file)})" if file else ""
        raise UserError(f"{subject} failed{place}: {failure}") from None


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def explain(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and is_full_disk(error):
        where = f" that holds {error.filename}" if error.filename else ""
        return (
            f"The disk{where} is full. Free some space, as with 'tilesweep cache prune', "
            "and run the same command again."
        )
    return str(error)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them all."""
    options = list(choices)
    nearest = difflib.get_close_matches(word.lower(), options, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(options)}."


def and_joined(names: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
