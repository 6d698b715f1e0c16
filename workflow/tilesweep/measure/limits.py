"""What running a problem costs the host."""

from tilesweep.core.problem import Problem

_WORKER_BYTES = 256 << 20
# The device's copy, the inputs in float64, the reference, its tolerance and the comparison.
_HOST_BYTES_PER_DEVICE_BYTE = 12


def host_bytes(problem: Problem) -> int:
    """Return the most memory that a worker needs."""
    return _WORKER_BYTES + _HOST_BYTES_PER_DEVICE_BYTE * problem.bytes


def usual_seconds(problem: Problem) -> float:
    """Estimate the time to verify one ordinary tile. The cube unit works in multiples of 16."""
    shape = problem.shape
    m, n, k = (-(-size // 16) * 16 for size in (shape.m, shape.n, shape.k))
    return 0.01 + shape.batch * (m * n * k / 2e10 + (m * k + k * n + m * n) / 2e8)


def usual_seconds_on_card(problem: Problem) -> float:
    """The host's check of the output takes longer than the launches do."""
    return 0.05 + problem.bytes / 2e8


def time_limit_s(problem: Problem) -> float:
    """Return a limit that the smallest tile meets on a slow, busy machine."""
    return 20 + 200 * usual_seconds(problem)
