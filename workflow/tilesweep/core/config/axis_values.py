"""Parsing the values that `space` and `configs` give."""

import re
from collections.abc import Mapping

MAX_AXIS_VALUE = 65536
MAX_VALUES_PER_AXIS = 4096
MAX_MARKED_NUMBER = 2**31 - 1

MarkedValue = int | str
"""What replaces a marked piece of a program: a whole number, or any other C++."""


def tile_values(axis: str, given: object) -> list[int]:
    """Parse the values of a family's axis: a list, or a range."""
    return [_whole_number(axis, each, MAX_AXIS_VALUE) for each in _listed(axis, given)]


def marked_values(name: str, given: object) -> list[MarkedValue]:
    """Parse the values of a program's marked name: a list, a range, or one piece of C++."""
    if isinstance(given, str) and not re.fullmatch(r"[0-9,\s]+", given):
        given = [given]
    return [marked_value(name, each) for each in _listed(name, given, MAX_MARKED_NUMBER)]


def marked_value(name: str, given: object) -> MarkedValue:
    if not isinstance(given, str | int | float):
        raise ValueError(f"quote each value of {name} that has a comma, a colon or a brace in it")
    text = str(given).lower() if isinstance(given, bool) else str(given).strip()
    if not text or not text.replace("\t", " ").isprintable():
        raise ValueError(f"a value of {name} must be one line of text")
    # YAML cuts an unquoted GemmShape<1, 2, 3> at its commas.
    if re.fullmatch(r"[\w:]+[<(][^<>()]*(<[^<>]*>)?", text) and "<<" not in text:
        raise ValueError(f"quote the value of {name} that starts with {text}")
    is_number = re.fullmatch(r"0|[1-9][0-9]{0,9}", text) and int(text) <= MAX_MARKED_NUMBER
    return int(text) if is_number else text


def _listed(axis: str, given: object, most: int = MAX_AXIS_VALUE) -> list[object]:
    if given is None and re.search(r"(?<!:):(?!:)", axis):
        raise ValueError(f"put a space after the colon in {axis!r}")
    items: range | list[object]
    if isinstance(given, Mapping):
        items = _range(axis, given, most)
    elif isinstance(given, str):
        items = [item.strip() for item in given.split(",") if item.strip()]
    else:
        items = given if isinstance(given, list) else [given]
    if not 1 <= len(items) <= MAX_VALUES_PER_AXIS:
        raise ValueError(f"{axis} has {len(items)} values; give 1 to {MAX_VALUES_PER_AXIS}")
    return list(items)


def _range(axis: str, given: Mapping[object, object], most: int) -> range:
    if set(given) != {"min", "max", "step"}:
        raise ValueError(f"the range of {axis} needs exactly min, max and step")
    low, high, step = (_whole_number(axis, given[key], most) for key in ("min", "max", "step"))
    if step == 0:
        raise ValueError(f"the step of {axis} must be at least 1")
    if low > high:
        raise ValueError(f"the min of {axis} is above its max")
    return range(low, high + 1, step)


def _whole_number(axis: str, value: object, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", str(value)) or int(str(value)) > most:
        raise ValueError(f"{axis} takes whole numbers up to {most}, not {value!r}")
    return int(str(value))
