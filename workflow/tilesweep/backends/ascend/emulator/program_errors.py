"""Cuts a compiler's output for a program down to one line."""

import re
from pathlib import PurePosixPath

from tilesweep.toolchain.compiler import CompileError

LIBRARY = "/<library>/"
"""What stands for the folder of a header that is not the user's, in a program's line markers."""

_PLACE = re.compile(r"^(?:In file included from | +from )?(?P<file>\S.*?):(?P<line>\d+)[:,]")
_ERROR = re.compile(r"^\S.*?:\d+:(?:\d+:)? (?:fatal )?error: (?P<message>.*)")
_NO_HEADER = re.compile(r"'(.+)' file not found|(.+): No such file or directory")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )(.+?)'?$", re.MULTILINE)
# As clang words them, and as gcc does.
_NOT_IN_SCOPE = [
    re.compile(pattern)
    for pattern in (
        r"no (?:member|type|template) named '(?P<name>\w+)' in (?:namespace )?'(?P<scope>[\w:]+)",
        r"'(?P<name>\w+)' is not a member of '(?P<scope>[\w:]+)",
        r"'(?P<name>\w+)' in namespace '(?P<scope>[\w:]+)' does not name",
        r"'(?:const )?(?:class|struct) (?P<scope>[\w:]+).* has no member named '(?P<name>\w+)'",
        r"'(?P<scope>AscendC[\w:]*)::(?P<name>\w+)' has not been declared",
    )
]
_UNDECLARED = re.compile(
    r"(?:use of undeclared identifier|unknown type name|no template named) '(\w+)'"
    r"|'(\w+)' (?:was not declared in this scope|does not name a type|has not been declared)"
    r"|there are no arguments to '(\w+)'"
)
_NO_OVERLOAD = re.compile(
    r"no matching (?:member )?(?:function for call to|constructor for initialization of) "
    r"'(?:[\w:]+(?:<.*?>)?::)?(\w+)"
)
_EMULATED_SCOPES = ("AscendC", "platform_ascendc", "matmul", "op::")


def in_one_line(error: CompileError) -> CompileError:
    """Return the error with a message that names the user's line, and what the emulator lacks."""
    lines = error.output.splitlines()
    errors = [index for index, line in enumerate(lines) if _ERROR.match(line)]
    if errors:
        first, end = errors[0], [*errors, len(lines)][1]
        error.args = (_describe(lines[:first], lines[first], lines[first + 1 : end]),)
    elif undefined := _UNDEFINED.search(error.output):
        error.args = (f"error: no source defines {undefined[1]:.300}. Add its file to sources=",)
    return error


def _describe(before: list[str], line: str, notes: list[str]) -> str:
    place, found = _PLACE.match(line), _ERROR.match(line)
    assert place
    assert found
    text = f"{_short(place)}: error: {_meaning(found['message'], notes):.400}"
    if not place["file"].startswith(LIBRARY):
        return text
    # clang lists the instantiations after the error, and gcc before it.
    trail = [x for x in (*notes, *before) if re.search("requested here|  required from ", x)]
    places = filter(None, map(_PLACE.match, trail))
    own = next((each for each in places if not each["file"].startswith(LIBRARY)), None)
    return f"{text} (reached from {_short(own)})" if own else text


def _meaning(message: str, notes: list[str]) -> str:
    if header := _NO_HEADER.match(message):
        name = header[1] or header[2]
        return f"{name} is not among the emulator's headers, or in include_dirs"
    for match in filter(None, (pattern.search(message) for pattern in _NOT_IN_SCOPE)):
        if f"{match['scope']}::".startswith(_EMULATED_SCOPES):
            return f"the emulator has no {match['scope']}::{match['name']}"
    if undeclared := _UNDECLARED.search(message):
        name = next(filter(None, undeclared.groups()))
        if name.startswith(("acl", "ACL_")):
            return f"the emulator has no {name}"
        return f"{name} is not declared. If it is AscendC's, the emulator lacks it"
    candidates = [each for each in notes if "note: candidate" in each]
    overload = _NO_OVERLOAD.search(message)
    if overload and any(each.startswith(f"{LIBRARY}emulator/") for each in candidates):
        return f"the emulator has no {overload[1]} that takes these arguments"
    return message


def _short(place: re.Match[str]) -> str:
    return f"{PurePosixPath(place['file']).name}:{place['line']}"
