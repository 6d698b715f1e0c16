"""A program's text, in which each character is one byte, so that any encoding survives."""

import re
from pathlib import Path

from tilesweep.core.errors import UserError

BOM = "\xef\xbb\xbf"
MAX_BYTES = 4 << 20

_TOKEN = re.compile(
    r'(?P<comment>//(?:\\\r?\n|[^\r\n])*|/\*.*?\*/)|R"(?P<end>[^\s()]{0,16})\(.*?\)(?P=end)"'
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'""",
    re.DOTALL,
)


def read_source(path: Path) -> str:
    try:
        if not path.is_file():
            cause = "it is not a file" if path.exists() else "there is no such file"
            raise UserError(f"Can't read the program {path}: {cause}.")
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} has over {MAX_BYTES >> 20} MiB, the limit for a program.")
        text = path.read_bytes().decode("latin-1")
    except OSError as error:
        raise UserError(f"Can't read the program {path}: {error.strerror}.") from None
    if "\0" in text:
        raise UserError(f"{path} is UTF-16, or is not text. Name a C++ source, saved as UTF-8.")
    if "\r" in text and "\n" not in text:
        raise UserError(f"{path} ends its lines with CR alone. Save it with LF or CRLF.")
    return text


def comments_in(text: str) -> list[re.Match[str]]:
    return [each for each in _TOKEN.finditer(text) if each["comment"]]


def without_comments(text: str) -> str:
    """Blank out the comments. Every other character keeps its place."""
    return _TOKEN.sub(lambda x: re.sub(r"[^\r\n]", " ", x[0]) if x["comment"] else x[0], text)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def as_source(value: str) -> str:
    """Spell a setting's text as a source's."""
    return value.encode().decode("latin-1")


def as_unicode(source: str) -> str:
    return source.encode("latin-1").decode(errors="replace")


def words_of(code: str) -> tuple[str, ...]:
    """Return the words and the signs in a piece of C++."""
    return tuple(re.findall(r"\w+|\S", code))


def is_same_code(one: str, other: str) -> bool:
    """Say whether two pieces of C++ differ at most in the spaces between their words."""
    return words_of(one) == words_of(other)
