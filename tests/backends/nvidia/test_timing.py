import itertools
import random

import pytest

from tilesweep.backends.nvidia.cards.timing import HeldTimes, time_by_trimmed_mean
from tilesweep.core.measurement import KernelError


def from_list(items):
    items = iter(items)
    return lambda count: list(itertools.islice(items, count))


def stepped(true_us):
    """Return what events that advance in whole microseconds make of it."""
    generator = random.Random(0)
    return from_list(int(true_us + generator.random()) for _ in itertools.count())


def test_two_kernels_with_one_median_are_told_apart():
    faster, slower = (time_by_trimmed_mean(stepped(us), 1000).time_us for us in (5.6, 5.9))
    assert (faster, slower) == (pytest.approx(5.6, abs=0.1), pytest.approx(5.9, abs=0.11))


def test_a_steady_kernel_needs_one_batch_and_an_outlier_moves_nothing():
    timed = time_by_trimmed_mean(from_list([100] * 5 + [5000] + [100] * 4))
    assert (timed.time_us, timed.spread, timed.samples) == (100, 0, 10)


def test_it_goes_on_until_early_outliers_are_trimmed_away():
    timed = time_by_trimmed_mean(from_list([5000] * 3 + [100] * 99))
    assert (timed.time_us, timed.samples) == (100, 30)


@pytest.mark.parametrize(("times_us", "samples"), [([100, 200], 200), ([1e6, 2e6], 10)])
def test_a_mean_that_never_settles_stops_at_a_limit(times_us, samples):
    assert time_by_trimmed_mean(from_list(itertools.cycle(times_us))).samples == samples


def test_an_impossible_time_is_a_failure():
    with pytest.raises(KernelError, match="the timer reported"):
        time_by_trimmed_mean(from_list([100] * 9 + [float("nan")]))


@pytest.mark.parametrize(("late", "times_us"), [(10, [7, 7, 7]), (11, [99, 7, 99])])
def test_late_launches_are_dropped_until_too_many_come_in_a_row(late, times_us):
    times = HeldTimes(from_list(itertools.cycle([(99, False)] * late + [(7, True)])))
    assert (times.take(3), bool(times.doubt)) == (times_us, late > 10)
