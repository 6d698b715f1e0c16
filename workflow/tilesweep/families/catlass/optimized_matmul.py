"""CATLASS example 06: a matmul that first pads both operands, one of them, or neither."""

import itertools
from dataclasses import replace

from tilesweep.core.problem import DType, Layout, Problem
from tilesweep.families.catlass.common import FLOATS, example, mstuner_space, with_flags
from tilesweep.families.family import Family
from tilesweep.families.tiling import span

_VARIANTS = {
    (True, True): "padding_ab",
    (True, False): "padding_a_only",
    (False, True): "padding_b_only",
    (False, False): "without_padding",
}


def _variant_for(problem: Problem) -> str:
    """Return the variant that the example picks for a problem.

    It pads an operand unless its stride is a short multiple of 512 bytes.
    """
    shape, layout = problem.shape, problem.kind.layout
    strides = shape.k if layout.a_row_major else shape.m, shape.n if layout.b_row_major else shape.k
    a, b = (stride * problem.kind.dtype.bytes % 512 != 0 or stride >= 65536 for stride in strides)
    return _VARIANTS[a, b]


def _family(padded: tuple[bool, bool], variant: str) -> Family:
    def refusal(problem: Problem) -> str | None:
        needed = _variant_for(problem)
        return None if needed == variant else f"this shape takes the {needed} variant"

    name = f"06_optimized_matmul_{variant}"
    return replace(
        example(name, header="optimized_matmul", template="optimized_matmul"),
        dtypes=FLOATS,
        mixed=True,
        shuffles_k=True,
        pads=tuple(itertools.compress("ab", padded)),
        refusal=refusal,
        # With nothing to pad, the vector cores only make the launch slower.
        twin=lambda _: None if any(padded) else "102_common_matmul",
        mstuner=mstuner_space(DType.FP16, Layout.RR, m=span(32, 256)),
    )


FAMILIES = tuple(with_flags(_family(*each)) for each in _VARIANTS.items())
