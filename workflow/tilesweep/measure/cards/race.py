"""The second look as a race: the more noise it sees, the more kernels and passes it takes.

docs/npu.md has the method.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.second_look import MARGIN, PASSES, Retiming

FARTHEST = 0.12
"""No challenger is further behind the fastest kernel than this share."""
MOST_KERNELS = 12
MOST_TIMINGS = 100
"""For one problem, with those of the vendor's operator."""

# By how many times the noise a challenger's lag may be off. The fastest had the most luck of many.
_REACH = 5
# By how many standard errors the difference of two kernels may be off.
_DOUBT = 2.5


def challengers_of(
    timed: Iterable[tuple[float, str, float]], contenders: Sequence[str]
) -> dict[str, float]:
    """Return the kernels that join a race if it is noisy, and how far behind each is, as a share.

    `timed` has each kernel's time, name and spread, and `contenders` are its `near_ties`.
    """
    ranked = sorted(timed)[:MOST_KERNELS]
    lags = {name: time_us / ranked[0][0] - 1 for time_us, name, _ in ranked}
    return {name: lag for name, lag in lags.items() if lag <= FARTHEST and name not in contenders}


def race(
    measure: Callable[[str], Measurement],
    contenders: Sequence[str],
    challengers: Mapping[str, float],
    vendor: str | None = None,
) -> dict[str, Retiming]:
    """Time kernels by turns until the fastest is known, and whether it beats the vendor's operator.

    The contenders get `PASSES` passes at least, and the vendor's operator runs in every pass. A
    challenger is in the result only if it lasted as many, or failed.
    """
    looks: dict[str, Retiming] = {}
    runners, turn, timings = list(contenders), 0, 0
    while runners:
        timings += _take_turns(measure, [*runners, vendor] if vendor else runners, turn, looks)
        turn += 1
        if turn >= PASSES:
            runners = _next_runners(looks, challengers, vendor, MOST_TIMINGS - timings)
    return {name: x for name, x in looks.items() if x.failure or len(x.times_us) >= PASSES}


def _take_turns(
    measure: Callable[[str], Measurement],
    names: Sequence[str],
    turn: int,
    looks: dict[str, Retiming],
) -> int:
    """Add one pass of the kernels that have not failed to `looks`, and return how many ran.

    Each pass starts one kernel later, so that drift in clock or heat favours none.
    """
    first = turn % len(names)
    order = (*names[first:], *names[:first])
    running = [name for name in order if not looks.setdefault(name, Retiming()).failure]
    for name in running:
        result = measure(name)
        if result.status is Status.OK and result.time_us:
            looks[name].times_us.append(result.time_us)
        else:
            looks[name] = Retiming(failure=result)
    return len(running)


def _next_runners(
    looks: Mapping[str, Retiming], challengers: Mapping[str, float], vendor: str | None, room: int
) -> list[str]:
    """Return our kernels for the next pass, or none if the race is over. `room` is in timings.

    A kernel runs while it may truly be faster than the leader by the margin. All are judged anew
    each time, so one that dropped out comes back if the leader slows down.
    """
    timed = {name: look for name, look in looks.items() if not look.failure}
    noise, vendors = _noise(timed.values()), timed.pop(vendor or "", None)
    room -= bool(vendors)
    if not timed or room < 2:
        return []
    first, *others = sorted(timed, key=lambda name: timed[name].median_us)
    leader = timed[first]
    rivals = [name for name in others if _lead(leader, timed[name], noise)[0] < -MARGIN]
    reach = _REACH * noise - MARGIN
    rivals += [name for name, lag in challengers.items() if lag < reach and name not in looks]
    is_close = vendors is not None and _is_close_call(leader, vendors, noise)
    is_over = not rivals and not is_close and len(leader.times_us) >= PASSES
    return [] if is_over else [first, *rivals][:room]


def _is_close_call(leader: Retiming, vendors: Retiming, noise: float) -> bool:
    """Say whether the verdict on the vendor's operator may be wrong by more than the margin."""
    least, most = _lead(leader, vendors, noise)
    return least < 0 if leader.beats(vendors) else most > 2 * MARGIN


def _lead(leader: Retiming, other: Retiming, noise: float) -> tuple[float, float]:
    """Return the least and the most by which the leader may truly be ahead, as logarithms."""
    seen = math.log(other.median_us / leader.median_us)
    doubt = _DOUBT * noise * math.sqrt(1 / len(leader.times_us) + 1 / len(other.times_us))
    return seen - doubt, seen + doubt


def _noise(looks: Iterable[Retiming]) -> float:
    """Return the standard deviation of a time's logarithm, on the high side while times are few."""
    logs = [[math.log(time_us) for time_us in look.times_us] for look in looks]
    freedom = sum(len(each) - 1 for each in logs)
    squares = sum(len(each) * statistics.pvariance(each) for each in logs)
    return math.sqrt(squares / freedom) * (1 + 2 / freedom) if freedom else 0
