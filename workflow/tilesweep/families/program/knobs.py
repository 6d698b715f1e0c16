"""The marked names that a sweep varies, each as an axis of whole numbers."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tilesweep.core.axis_values import MAX_MARKED_NUMBER, MarkedValue
from tilesweep.core.errors import UserError
from tilesweep.families.program.marks import Mark
from tilesweep.families.program.text import as_source, as_unicode, is_same_code

CONFIG_AXIS = "config"
"""The place in `configs`, from 0 as msKL counts."""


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
    spellings = {tuple(re.findall(r"\w+|\S", each)): each for each in reversed(texts)}
    return sorted(spellings.values(), key=texts.index)


def _number_in(code: str) -> int | None:
    found = re.fullmatch(r"(0|[1-9][0-9]{0,9})[uUlL]*", code)
    return int(found[1]) if found and int(found[1]) <= MAX_MARKED_NUMBER else None
