import itertools
import random

import pytest

from tilesweep.core.measurement import KernelError
from tilesweep.measure.worker.timing import Timing, time_until_stable


def timed(times):
    times = iter(times)
    return time_until_stable(lambda count: list(itertools.islice(times, count)))


def noisy(median, noise):
    generator = random.Random(0)
    return (generator.gauss(median, median * noise) for _ in itertools.count())


def test_a_steady_kernel_needs_one_batch_and_its_slow_start_is_left_out():
    assert timed([900, 500, 200] + [100] * 10) == Timing(median_us=100, spread=0, samples=10)


def test_more_noise_takes_more_samples_and_shows_as_spread():
    quiet, loud = timed(noisy(100, 0.005)), timed(noisy(100, 0.03))
    assert quiet.samples < loud.samples < 200
    assert loud.median_us == pytest.approx(100, rel=0.01)
    assert loud.spread == pytest.approx(1.35 * 0.03, rel=0.3)


def test_an_outlier_moves_nothing():
    assert timed([100] * 8 + [5000] + [100] * 4) == Timing(100, 0, 10)


def test_a_median_that_never_settles_stops_at_a_limit():
    assert timed(itertools.cycle([100, 200])).samples == 200
    assert timed(itertools.cycle([1e6, 2e6])).samples == 10


@pytest.mark.parametrize("time_us", [0.0, -1.0, float("nan"), float("inf")])
def test_an_impossible_time_is_a_failure(time_us):
    with pytest.raises(KernelError, match="the timer reported"):
        timed([100] * 5 + [time_us] + [100] * 99)
