"""Which tuned problem stands in for an untuned one. templates/dispatch.h.j2 has the same rule."""

import math
from collections.abc import Mapping
from enum import StrEnum

import numpy as np

from tilesweep.core.problem import MAX_DIMENSION, Problem
from tilesweep.families.enumeration import legal_for_problem
from tilesweep.families.family import Family
from tilesweep.families.registry import all_families
from tilesweep.hardware.processor import find_processor


class Limit(StrEnum):
    """What a family's declaration asks of a shape, beyond what its sources check themselves."""

    NONE = "none"
    PADS_NEITHER = "pads_neither"
    PADS_A = "pads_a"
    PADS_B = "pads_b"
    PADS_AB = "pads_ab"
    ONE_GROUP_IF_A_IS_COLUMN_MAJOR = "one_group_if_a_is_column_major"
    TUNED_ONLY = "tuned_only"
    """Its rules exist only in Python."""


_PORTED = {
    "02_grouped_matmul_slice_m": Limit.ONE_GROUP_IF_A_IS_COLUMN_MAJOR,
    "06_optimized_matmul_without_padding": Limit.PADS_NEITHER,
    "06_optimized_matmul_padding_a_only": Limit.PADS_A,
    "06_optimized_matmul_padding_b_only": Limit.PADS_B,
    "06_optimized_matmul_padding_ab": Limit.PADS_AB,
    "08_grouped_matmul": Limit.NONE,
}


def limit_of(name: str) -> Limit:
    """Return what a family asks of an untuned shape."""
    family = all_families().get(name)
    if family and family.struct:
        return Limit.TUNED_ONLY
    if family and family.source_refuses:
        return Limit.NONE
    if family and (family.refusal, family.caution) == (Family.refusal, Family.caution):
        return Limit.NONE
    return _PORTED.get(name, Limit.TUNED_ONLY)


def distance(wanted: Problem, tuned: Problem) -> float:
    """Return the product of the factors by which their sizes differ."""
    return math.prod(
        max(ours, theirs) / min(ours, theirs)
        for ours, theirs in zip(_sizes(wanted), _sizes(tuned), strict=True)
    )


def can_stand_in(
    name: str, tile: Mapping[str, int], arch: str, tuned: Problem, wanted: Problem
) -> bool:
    """Say whether a kernel of this family, which was right on `tuned`, can run `wanted`."""
    if limit_of(name) is Limit.TUNED_ONLY:
        return False
    # A kernel may count elements in 32 bits, unless it has been seen to handle as many.
    if any(
        ours > max(MAX_DIMENSION, theirs)
        for ours, theirs in zip(_elements(wanted), _elements(tuned), strict=True)
    ):
        return False
    family = all_families()[name]
    if family.why_not(wanted) is not None or family.caution(wanted) is not None:
        return False
    tiles = {axis: np.array([size]) for axis, size in tile.items()}
    return not family.problem_constraints or bool(
        legal_for_problem(family, tiles, wanted, find_processor(arch))
    )


def _sizes(problem: Problem) -> tuple[int, ...]:
    shape = problem.shape
    return shape.batch, shape.m, shape.n, shape.k, len(problem.groups) or 1


def _elements(problem: Problem) -> tuple[int, int, int]:
    batch, m, n, k, groups = _sizes(problem)
    weights = groups if problem.kind.op.grouped_axis == "m" else batch
    return batch * m * k, weights * k * n, problem.output_matrices * m * n
