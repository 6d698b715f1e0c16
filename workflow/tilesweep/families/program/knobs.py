"""The marked names that a sweep varies, each as an axis of whole numbers."""

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tilesweep.core.config.axis_values import MAX_MARKED_NUMBER, MarkedValue
from tilesweep.core.errors import UserError
from tilesweep.families.program.marks import Mark
from tilesweep.families.program.text import as_source, as_unicode, is_same_code, words_of

CONFIG_AXIS = "config"
"""The place in `configs`, from 0 as msKL counts."""

_LITERAL = re.compile(r"\s*(0|[1-9][0-9]{0,9}|0x[0-9a-f]{1,8})[ul]*\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Knob:
    axis: str
    """Its column, which is the mark's name unless a table already has that."""
    mark: Mark
    texts: dict[int, str]
    """The text that each value of the axis stands for. A number stands for itself."""
    written: int
    """The value that stands for the file's own text, which `texts` may lack."""
    is_text: bool

    def value_of(self, given: MarkedValue) -> int:
        return next(key for key, text in self.texts.items() if is_same_code(text, str(given)))


def make_knob(mark: Mark, values: Sequence[MarkedValue], text: str, taken: Collection[str]) -> Knob:
    """Make the axis for a mark in `text`. Its name will be none of those that are `taken`."""
    written = written_at(mark, text)
    numbers = [each for each in values if isinstance(each, int)]
    if mark.is_whole_line and numbers and "=" in written:
        raise UserError(
            f"The mark of {mark.name} at line {mark.line} replaces the whole line, so {numbers[0]} "
            "can't be its value. To replace what follows the =, write only '// tunable'."
        )
    if is_text := len(numbers) < len(values):
        texts = dict(enumerate(_distinct(list(map(str, values)))))
    else:
        texts = {number: str(number) for number in numbers}
    own = next((key for key, each in texts.items() if is_same_code(each, written)), None)
    if own is None and not is_text:
        own = _number_in(written)
    if own is None:
        own = next(value for value in itertools.count() if value not in texts)
    axis = re.sub(r"\W|^(?=\d)", "_", mark.name, flags=re.ASCII)
    while axis in taken:
        axis += "_"
    return Knob(axis, mark, texts, own, is_text)


def written_at(mark: Mark, text: str) -> str:
    return as_unicode(text[mark.start : mark.end])


def has_made_up_number(knob: Knob, text: str) -> bool:
    """Say whether the number that stands for the file's own text is not that text's value."""
    return not knob.is_text and _number_in(written_at(knob.mark, text)) is None


def as_written_or_given(
    mark: Mark, configs: Sequence[Mapping[str, MarkedValue]], text: str
) -> list[MarkedValue]:
    """Return a mark's value in each config. One that leaves it out keeps the file's."""
    written = written_at(mark, text)
    own = written if (number := _number_in(written)) is None else number
    return [config.get(mark.name, own) for config in configs]


def replacement(knob: Knob, value: int, text: str) -> str:
    """Return the source for one value of a knob."""
    if value == knob.written:
        return text[knob.mark.start : knob.mark.end]
    given = knob.texts[value]
    return as_source(given if knob.mark.is_whole_line else given.removesuffix(";"))


def _distinct(texts: list[str]) -> list[str]:
    spellings = {words_of(each): each for each in reversed(texts)}
    return sorted(spellings.values(), key=texts.index)


def _number_in(code: str) -> int | None:
    """Read a whole number, also where it is written as `0x40`, `8 * 1024` or `1 << 13`."""
    base, is_shifted, shift = re.sub(r"\b'\b", "", code).partition("<<")
    literals = [_LITERAL.fullmatch(x) for x in (*base.split("*"), shift if is_shifted else "0")]
    if not all(literals):
        return None
    *factors, bits = (int(each[1], 0) for each in filter(None, literals))
    number = math.prod(factors) << min(bits, 32)
    return number if number <= MAX_MARKED_NUMBER else None
