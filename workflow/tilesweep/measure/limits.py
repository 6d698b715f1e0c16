"""What running a problem costs the host."""

from collections.abc import Hashable

from tilesweep.core.problem import Problem
from tilesweep.core.tensor import Tensor

_WORKER_BYTES = 384 << 20
# The host's and the device's copies, and for the output also the reference in float32.
_HOST_BYTES_PER_DEVICE_BYTE = 5
# For each element, if the reference gets whole operands: a float64 copy, and two temporaries.
_WHOLE_REFERENCE_BYTES = 24
# Beyond either, checking a kernel in full takes the emulator more than a third of a second.
_LARGE_MULTIPLY_ADDS, _LARGE_ELEMENTS = 1 << 32, 1 << 26
# About how many times cheaper a sample is, on the emulator and on a card alike.
_SAMPLE_SAVES = 12
# Smaller weights are drawn again in a few milliseconds.
_KEPT_ELEMENTS = 1 << 20


def is_large(problem: Problem) -> bool:
    """Say whether a sample of its result is worth checking in place of the whole."""
    if not problem.kind.op.spec.pointwise:
        return False
    factor_bytes = sum(each.bytes for each in problem.tensors if "k" in each.axes)
    elements = factor_bytes * 8 // problem.kind.dtype.bits + problem.output_elements
    return problem.flops // 2 > _LARGE_MULTIPLY_ADDS or elements > _LARGE_ELEMENTS


def kept_weights(problem: Problem) -> list[Tensor]:
    """Return the inputs that a worker keeps while only M changes.

    A user's op has none, since its draws and its packing may depend on M.
    """
    inputs = (each for each in problem.tensors if not (each.is_written or each.derive))
    weights = [each for each in inputs if "n" in each.axes and "m" not in each.axes]
    is_worth_it = sum(each.elements for each in weights) >= _KEPT_ELEMENTS
    return weights if problem.kind.op.is_bundled and is_worth_it else []


def weights_key(problem: Problem) -> Hashable:
    """Return what is equal for problems whose kept weights have the same values."""
    shape = problem.shape
    if not kept_weights(problem):
        return problem
    groups = problem.groups if problem.kind.op.grouped_axis == "k" else len(problem.groups)
    return problem.kind, shape.batch, shape.n, shape.k, groups


def host_bytes(problem: Problem) -> int:
    """Return the most memory that a worker needs."""
    usual = _WORKER_BYTES + _HOST_BYTES_PER_DEVICE_BYTE * problem.bytes
    usual += _HOST_BYTES_PER_DEVICE_BYTE * problem.output_bytes * len(problem.other_groups)
    if problem.kind.op.spec.pointwise:
        return usual
    # It gets one group at a time.
    at_once = (x.elements // (len(problem.groups) if "g" in x.axes else 1) for x in problem.tensors)
    return usual + _WHOLE_REFERENCE_BYTES * sum(at_once)


def setup_seconds(problem: Problem, *, final: bool = False) -> float:
    """Estimate what each job spends again on a `weights_key` whose largest M is this problem's.

    That is the time to make the inputs. A `final` check adds exact ones, and the whole reference,
    which takes about as long as the emulator does.
    """
    more = problem.input_bytes / 1e8 + usual_seconds(problem) if final else 0
    return problem.input_bytes / 4e8 + more


def usual_seconds(problem: Problem, sampled: bool = False) -> float:
    """Estimate the time to verify one ordinary tile. The cube unit works in multiples of 16."""
    shape = problem.shape
    m, n, k = (-(-size // 16) * 16 for size in (shape.m, shape.n, shape.k))
    weights = sum(map(bool, problem.groups)) if problem.kind.op.grouped_axis == "m" else 1
    m = max(m, 16 * weights)
    one = shape.batch * (m * n * k / 2e10 + (m * k + weights * k * n + m * n) / 2e8)
    whole = one * len(problem.routings)
    return 0.01 + whole / (_SAMPLE_SAVES if sampled else 1)


def usual_seconds_on_card(problem: Problem, sampled: bool = False) -> float:
    """Estimate the same on a card, where the host's check takes longer than the launches do."""
    one = 0.05 + problem.bytes / 2e8 / (_SAMPLE_SAVES if sampled else 1)
    return one * len(problem.routings)


def time_limit_s(problem: Problem) -> float:
    """Return a limit that the smallest tile meets on a slow, busy machine."""
    return 20 + 200 * usual_seconds(problem)
