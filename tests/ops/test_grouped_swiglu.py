"""What the check of `grouped_swiglu` can tell from a right result."""

import numpy as np
import pytest

from support import problem
from tilesweep.core.measurement import KernelError
from tilesweep.measure.worker.operands import make_operands
from tilesweep.measure.worker.reference import make_references

TESTED = problem(16, 256, 512, 1, "int8", "rr", "grouped_swiglu", (16,))
OPERANDS = make_operands(TESTED, 0)


def check(limit=np.inf, least_scale=0.0, depth=512):
    (a,), (b,), (channels,), tokens, _ = OPERANDS.stored.values()
    sums = (a[:, :depth].astype(int) @ b[:depth]).astype(np.float32) * channels * tokens
    gate, up = np.split(sums.clip(-limit, limit), 2, axis=1)
    values = gate / (1 + np.exp(-gate)) * up
    scales = np.abs(values).max(axis=1, keepdims=True).clip(least_scale) / 127
    rounded = np.rint((values / scales.clip(1e-30)).astype(np.float16)).astype(np.int8)
    for reference, result in zip(make_references(TESTED, OPERANDS), (rounded, scales), strict=True):
        assert reference.check(result.ravel().view(np.uint8)) <= 1


def test_fp32_and_a_cast_by_way_of_fp16_pass():
    check()


@pytest.mark.parametrize("fault", [{"limit": 10}, {"least_scale": 1e-6}, {"depth": 511}])
def test_a_clamp_a_scale_for_zeros_and_a_lost_product_show(fault):
    with pytest.raises(KernelError, match="are wrong"):
        check(**fault)
