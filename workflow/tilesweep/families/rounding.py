"""Whole-number arithmetic that takes plain integers or numpy arrays alike."""

from typing import Any, TypeAlias

Values: TypeAlias = Any
"""An integer, or an array with one for each of many tilings."""


def cdiv(size: Values, step: Values) -> Values:
    return -(-size // step)


def round_up(size: Values, multiple: Values) -> Values:
    return cdiv(size, multiple) * multiple
