"""Finding msKL's marks: `// tunable` and `// tunable: NAME`."""

import re
from dataclasses import dataclass

from tilesweep.core.errors import UserError
from tilesweep.families.program.text import BOM, as_unicode, comments_in, line_at, without_comments

_MARK = re.compile(r".*//tunable(?::(?P<alias>.+))?")
_ASSIGNMENT = re.compile(r"(?P<name>[^\s=]+)\s*=\s*(?P<value>.*?)\s*[;,]?\s*$")
_MACRO = re.compile(r"\s*#\s*define\s+(?P<name>\w+)\s+(?P<value>.*?)\s*$")
_WHOLE_LINE = re.compile(r"\s*(?P<value>.*?)\s*$")


@dataclass(frozen=True)
class Mark:
    """A piece of a program that a value may replace."""

    name: str
    start: int
    end: int
    line: int
    is_whole_line: bool


def find_marks(text: str, file: str) -> list[Mark]:
    """Return the marks in their order. A name may have several."""
    code, marks = without_comments(text.replace(BOM, "   ", text.startswith(BOM))), []
    for comment in comments_in(text):
        start, end = text.rfind("\n", 0, comment.start()) + 1, comment.start()
        mark = _MARK.fullmatch(re.sub(r"\s", "", comment[0], flags=re.ASCII))
        if not (mark and comment[0].startswith("//") and code[start:end].strip()):
            continue
        line, alias = line_at(text, start), mark["alias"]
        if alias:
            found = _WHOLE_LINE.match(code, start, end)
        else:
            found = _MACRO.match(code, start, end) or _ASSIGNMENT.search(code, start, end)
        if not (found and found["value"]):
            raise UserError(
                f"{file}:{line}: '// tunable' marks what follows an = on its line, and this has "
                "nothing there. To replace the whole line, write '// tunable: NAME'."
            )
        name = as_unicode(alias or found["name"])
        marks.append(Mark(name, *found.span("value"), line, is_whole_line=bool(alias)))
    return marks
