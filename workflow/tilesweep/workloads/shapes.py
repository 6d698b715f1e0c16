"""Shapes written as MxNxK or BxMxNxK, where M may be a range such as 1..4096."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from tilesweep.core.errors import UserError
from tilesweep.core.m_range import looks_like_range, parse_range
from tilesweep.core.problem import MAX_DIMENSION, Shape

MSTUNER_SHAPE = Shape(1, 256, 512, 1024)


def default_shapes(which: Literal["usual", "unusual"]) -> list[str]:
    """Return one of the lists in default_shapes.toml."""
    return list(_defaults()[which])


def default_quantised() -> dict[str, str]:
    """Return the keys of the quantised problem that the default sweep shows."""
    return dict(_defaults()["quantised"])


def _defaults() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("default_shapes.toml").read_text())


def parse_shape(text: str) -> Shape:
    shape, m_from = parse_shape_range(text)
    if m_from < shape.m:
        raise UserError(f"Bad shapes entry {text!r}: this takes one M, and no range.")
    return shape


def parse_shape_range(text: str) -> tuple[Shape, int]:
    """Parse a shape whose M may be a range. Return the largest shape, and the least M."""
    parts = re.split(r"\s*[xX\N{MULTIPLICATION SIGN}]\s*", text.strip())
    m_from = None
    if len(parts) in (3, 4) and any(map(looks_like_range, parts)):
        if any(map(looks_like_range, parts[:-3] + parts[-2:])):
            raise UserError(f"Bad shapes entry {text!r}: only M can be a range.")
        try:
            m_from, m_to = parse_range(parts[-3])
        except ValueError as error:
            raise UserError(f"Bad shapes entry {text!r}: {error}.") from None
        parts[-3] = str(m_to)
    if text.isdecimal():
        raise UserError(f"Bad shapes entry {text!r}: put x between sizes, as in 256x512x1024.")
    if len(parts) not in (3, 4) or not all(re.fullmatch(r"[0-9]{1,99}", part) for part in parts):
        raise UserError(f"Bad shapes entry {text!r}: write MxNxK or BxMxNxK, such as 256x512x1024.")
    sizes = [1] * (4 - len(parts)) + [int(part) for part in parts]
    for axis, size in zip("BMNK", sizes, strict=True):
        if not 1 <= size <= MAX_DIMENSION:
            raise UserError(
                f"Bad shapes entry {text!r}: {axis} is {size}, "
                f"but each size must be from 1 to {MAX_DIMENSION}."
            )
    return Shape(*sizes), m_from or sizes[1]
