import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilesweep.results.export import cover, cover_exact
from tilesweep.results.export.cover import find_cover


def frame(times):
    rows = [(p, k, us) for p, by_kernel in times.items() for k, us in by_kernel.items()]
    return pd.DataFrame(rows, columns=["problem", "kernel", "time_us"])


def weighted(times, counts, picks):
    return sum(counts[p] * times[p][kernel] for p, kernel in picks.items())


def is_within(times, counts, picks, tolerance, shape_tolerance):
    winners = {p: min(each, key=each.get) for p, each in times.items()}
    if shape_tolerance is not None and any(
        times[p][picks[p]] > times[p][winners[p]] * (1 + shape_tolerance) + 1e-9 for p in times
    ):
        return False
    limit = weighted(times, counts, winners) * (1 + tolerance)
    return weighted(times, counts, picks) <= limit + 1e-9


def brute_force(times, counts, *tolerances):
    names = sorted(set().union(*times.values()))
    for size in range(1, len(names) + 1):
        assignments = [
            {p: min(each.keys() & subset, key=each.get) for p, each in times.items()}
            for subset in itertools.combinations(names, size)
            if all(each.keys() & subset for each in times.values())
        ]
        if good := [x for x in assignments if is_within(times, counts, x, *tolerances)]:
            return size, min(weighted(times, counts, picks) for picks in good)
    raise AssertionError("the winners are always within the tolerance")


def random_rows(problems, kernels):
    times = np.random.default_rng(0).uniform(100, 200, (problems, kernels))
    rows = pd.DataFrame(times).stack().rename_axis(["problem", "kernel"]).rename("time_us")
    return rows.reset_index().astype({"kernel": str}), times


TIMES = st.dictionaries(st.sampled_from("abcdefg"), st.integers(100, 125), min_size=2)


@settings(max_examples=120)
@given(
    times=st.dictionaries(st.integers(0, 9), TIMES, min_size=1),
    counts=st.lists(st.integers(1, 40), min_size=10, max_size=10),
    tolerances=st.tuples(st.sampled_from([0, 0.02, 0.1]), st.sampled_from([None, 0, 0.05])),
)
def test_the_cover_is_the_smallest_and_then_the_fastest(times, counts, tolerances):
    size, total = brute_force(times, counts, *tolerances)
    by_trying = find_cover(frame(times), counts, *tolerances)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cover_exact, "_MOST_SETS", 0)
        by_the_solver = find_cover(frame(times), counts, *tolerances)
    for found in (by_trying, by_the_solver):
        assert found.exact
        assert is_within(times, counts, found.kernels, *tolerances)
        assert len(set(found.kernels.values())) == size
        assert weighted(times, counts, found.kernels) == pytest.approx(total)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cover, "solve_exactly", lambda *_: None)
        searched = find_cover(frame(times), counts, *tolerances).kernels
    assert is_within(times, counts, searched, *tolerances)
    assert len(set(searched.values())) <= size + 1


def test_no_rows_need_no_kernels():
    assert find_cover(frame({}), [], 0.02, None).kernels == {}


@pytest.mark.parametrize(("size", "exact"), [(12, True), (250, False)])
def test_the_order_of_rows_does_not_matter(size, exact):
    rows, times = random_rows(size, size)
    rows["time_us"], times = rows["time_us"].round(), times.round()
    found = find_cover(rows, [1] * size, 0.02, 0.1)
    assert found == find_cover(rows.sample(frac=1, random_state=0), [1] * size, 0.02, 0.1)
    assert found.exact == exact
    picked = np.array([times[p, int(kernel)] for p, kernel in found.kernels.items()])
    assert picked.sum() <= 1.02 * times.min(axis=1).sum() + 1e-6
    assert (picked <= 1.1 * times.min(axis=1) + 1e-6).all()
