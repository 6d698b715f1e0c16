"""Rewrites the NPU compiler's additions to C++, in a preprocessed source, as plain C++.

No line moves, and strings stay as they are. emulator/program.h has what the result calls.
"""

import collections
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_NOT_CODE = re.compile(
    r"""^\#.*                                       # A line marker or a pragma.
    | R"([^ ()\\\n]{0,16})\((?s:.*?)\)\1"
    | "(?:\\.|[^"\\\n])*"
    | '(?:(?<=\w')(?<![uUL]')(?<!u8')|(?:\\.|[^'\\\n])*')   # A digit separator, or a character.
    """,
    re.MULTILINE | re.VERBOSE,
)
_SPACES = re.compile(r"\[\s*(?:host\s*,\s*)?aicore\s*(?:,\s*host\s*)?\]")
_CORES = re.compile(
    r"""(?P<cube>__cube__\b|__attribute__\s*\(\(\s*aic\s*\)\))
    | (?P<vector>__vector__\b|__attribute__\s*\(\(\s*aiv\s*\)\))
    | (?:__mix__|\[\[\s*bisheng::core_ratio|__attribute__\s*\(\(\s*core_ratio)
      \s*\((?P<ratio>[^()]*)\)(?:\s*\]\]|\s*\)\))?
    """,
    re.VERBOSE,
)
_TASK_TYPE = re.compile(r"::emu::MarkCores<([^<>]*)>")
_KERNEL_NAME = re.compile(r"(\w+)\s*(?:<[^()]*>\s*)?\(")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_NAME_BACKWARDS = re.compile(r"\s*\w+")
_SCOPE_BACKWARDS = re.compile(r"\s*(?:etalpmet\s*)?::")
_NOT_SCOPES = ("return", "else", "do")
_LAUNCH_END = re.compile(r">>>\s*\(")
_LONGEST_CALLEE = 20_000
_CLOSING = {"(": ")", "[": "]", "{": "}"}

CUBE_ONLY, VECTOR_ONLY = "1,0", "0,1"
_WITHOUT_FLAGS = ",false"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Rewritten:
    text: str
    declared_cores: set[str | None]
    """Each kernel's cube and vector cores, such as `1,2`, or None for one that doesn't say."""


def rewrite(text: str, kernel_attribute: str) -> Rewritten:
    """Rewrite a source's launches and kernels. `kernel_attribute` takes the place of __global__."""
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    kernels = list(_kernel_bodies(code))
    edits = [
        *_launch_edits(code),
        *(_Edit(*match.span(), "") for match in _CORES.finditer(code)),
        *(_Edit(*x.span(), "") for x in _SPACES.finditer(code) if _is_qualifier(code, x)),
        *(_Edit(*match.span(), kernel_attribute) for match in re.finditer(r"__global__\b", code)),
    ]
    for body, cores in kernels:
        marks = "::emu::MarkKernel();" + (f"::emu::MarkCores<{cores}>();" if cores else "")
        edits.append(_Edit(body + 1, body + 1, marks))
    declared = {cores and cores.removesuffix(_WITHOUT_FLAGS) for _, cores in kernels}
    return Rewritten(_apply(text, edits), declared)


def _apply(text: str, edits: list[_Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        # gcc puts line markers between any two tokens.
        lines = "".join(re.findall(r"\n(?:#.*)?", text[start:end]))
        pieces += [text[done:start], replacement, lines]
        done = end
    return "".join([*pieces, text[done:]])


def _is_qualifier(code: str, brackets: re.Match[str]) -> bool:
    """Return whether `[aicore]` comes before a declaration, and so is no subscript or capture."""
    return "," in brackets[0] or bool(re.match(r"\s*\w", code[brackets.end() :][:200]))


def _kernel_bodies(code: str) -> Iterator[tuple[int, str | None]]:
    """Yield where each kernel's body opens, and the cores that it or a declaration names."""
    declared: dict[str, str] = {}
    for match in re.finditer(r"__global__\b", code):
        start = 1 + max(code.rfind(mark, 0, match.start()) for mark in ";{}")
        end = next((at for at in _outside_brackets(code, match.end()) if code[at] in ";{"), None)
        if end is None:
            continue
        head = code[start:end]
        named = _KERNEL_NAME.search(_ATTRIBUTE.sub("", _CORES.sub("", code[match.end() : end])))
        name, cores = named[1] if named else "", _cores_in(head)
        if code[end] == ";":
            declared |= {name: cores} if cores else {}
            continue
        task_type = _TASK_TYPE.search(code, end, _closing(code, end))
        in_body = task_type and "".join(task_type[1].split())
        yield end, cores or in_body or declared.get(name)


def _cores_in(head: str) -> str | None:
    match = _CORES.search(head)
    if not match:
        return None
    ratio = "".join((match["ratio"] or "").split())
    return ratio or (CUBE_ONLY + _WITHOUT_FLAGS if match["cube"] else VECTOR_ONLY)


def _launch_edits(code: str) -> Iterator[_Edit]:
    """Turn `f<<<c>>>(a)` into `LaunchKernel<n>([](auto... x) { f(x...); }, "f", {c}, a)`.

    What doesn't look like a launch is left for the compiler to refuse.
    """
    seen: collections.Counter[str] = collections.Counter()
    for match in re.finditer("<<<", code):
        start = _callee_start(code, match.start())
        ends = (_LAUNCH_END.match(code, at) for at in _outside_brackets(code, match.end()))
        end = next(filter(None, ends), None) if start is not None else None
        if start is None or end is None:
            continue
        last = _closing(code, end.end() - 1)
        arguments = _split_arguments(code, end.end(), last)
        parameters, passed = _forwarding(arguments)
        # The same in both builds, even if only one of them has some other launch.
        seen[words := "".join(code[start:last].split())] += 1
        number = zlib.crc32(f"{words}{seen[words]}".encode())
        name = " ".join(code[start : match.start()].split())
        name = name.encode("ascii", "replace").decode().replace("\\", "?")
        yield _Edit(start, start, f" ::emu::LaunchKernel<{number}u>([]({parameters}) {{ ")
        yield _Edit(*match.span(), f'({passed}); }}, "{name}", ::emu::LaunchConfig(')
        yield _Edit(*end.span(), "), " if arguments else ")")


def _callee_start(code: str, end: int) -> int | None:
    """Return where the name before `end` starts, with its scopes and template arguments."""
    backwards, at, start = code[max(end - _LONGEST_CALLEE, 0) : end][::-1], 0, None
    while name := _NAME_BACKWARDS.match(backwards, _past_template_arguments(backwards, at)):
        if name[0].strip()[::-1] in ("operator", *_NOT_SCOPES):
            break
        scope = _SCOPE_BACKWARDS.match(backwards, name.end())
        at = (scope or name).end()
        start = end - at
        if not scope:
            break
    return start


def _past_template_arguments(backwards: str, start: int) -> int:
    if not backwards[start:].lstrip().startswith(">"):
        return start
    angles = parentheses = 0
    for at in range(start, len(backwards)):
        parentheses += {")": 1, "(": -1}.get(backwards[at], 0)
        angles += 0 if parentheses else {">": 1, "<": -1}.get(backwards[at], 0)
        if backwards[at] == "<" and not angles and not parentheses:
            return at + 1
    return start


def _split_arguments(code: str, start: int, end: int) -> list[str]:
    """Split at the commas outside brackets. Those of template arguments split too."""
    commas = [at for at in _outside_brackets(code, start) if code[at] == ","]
    pieces = [
        code[a + 1 : b].strip() for a, b in zip([start - 1, *commas], [*commas, end], strict=True)
    ]
    return pieces if any(pieces) else []


def _forwarding(arguments: list[str]) -> tuple[str, str]:
    """Return the parameters of the lambda that calls a kernel, and what it passes on.

    Only a literal 0 or NULL converts to a pointer, so those are passed as they are written.
    """
    plain = [each.replace("->", "") for each in arguments]
    if any(each.count("<") != each.count(">") or "..." in each for each in plain):
        return "auto... tilesweep_all", "tilesweep_all..."
    names = [f"tilesweep_{index}" for index in range(len(arguments))]
    passed = [x if x in ("0", "__null") else name for x, name in zip(arguments, names, strict=True)]
    return ", ".join(f"auto {name}" for name in names), ", ".join(passed)


def _outside_brackets(code: str, start: int) -> Iterator[int]:
    """Yield each place that no bracket after `start` encloses, up to the end of the statement."""
    at = start
    while at < len(code) and code[at] not in ")]}":
        yield at
        if code[at] == ";":
            return
        at = 1 + (_closing(code, at) if code[at] in _CLOSING else at)


def _closing(code: str, opening: int) -> int:
    """Return the place of the bracket that closes one, or the end if none does."""
    depth, pair = 0, re.compile(f"[{re.escape(code[opening] + _CLOSING[code[opening]])}]")
    for bracket in pair.finditer(code, opening):
        depth += 1 if bracket[0] == code[opening] else -1
        if not depth:
            return bracket.start()
    return len(code)
