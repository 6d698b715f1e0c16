"""How work is cut into jobs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import assert_same_tables
from tilesweep.measure.cards.backlog import Backlog
from tilesweep.measure.limits import setup_seconds
from tilesweep.stages.planning.shards import cut, cut_trials
from tilesweep.stages.work.records import KernelShard
from tilesweep.sweep.placement import Slots, cluster_slots
from tilesweep.sweep.resolve import load_settings, resolve


@pytest.mark.parametrize(
    ("cards", "seconds", "shards"),
    [(64, 30, 1), (64, 600, 10), (8, 2000, 8), (8, 2500, 16), (64, 10**7, 512), (512, 10**7, 512)],
)
def test_shards_fill_whole_waves_and_are_worth_queueing_for(cards, seconds, shards):
    assert cluster_slots(cards, 300).shards_for(seconds) == shards


def test_the_last_waves_are_shorter_while_they_are_worth_queueing_for():
    assert Slots(2, 60, 300, 8).lengths_s(2200) == [400] * 4 + [200] * 2 + [100] * 2
    assert Slots(2, 200, 300, 8).lengths_s(2200) == [275] * 8


@given(st.lists(st.floats(0.001, 100), min_size=1, max_size=200), st.integers(1, 9))
def test_cuts_keep_every_item_and_are_about_equal(seconds, count):
    slots, items = Slots(count, 1, 50, 20), np.array(seconds)
    spans = cut(items, slots)
    assert [x for span in spans for x in seconds[span]] == seconds
    fair = max(slots.lengths_s(items.sum()))
    assert all(0 < items[span].sum() <= (fair + items.max()) * 1.001 for span in spans)


def test_jobs_that_check_a_large_weight_are_long_enough_to_pay_for_drawing_it(tmp_path):
    config = {"shapes": "1..512x24576x4096", "families": "ascendc_matmul", "device": "emulator"}
    sweep = resolve(load_settings(config | {"cache_dir": str(tmp_path)}))
    sweep = replace(sweep, placement=replace(sweep.placement, profilers=Slots(2, 2, 10, 128)))
    problems = [sweep.ranges[0].index_of(m) for m in range(8, 513, 8)]
    trials = pd.DataFrame({"problem": problems, "kernel": 0, "predicted_us": 1.0}).assign(
        baseline_only=False, fresh=False, final=True
    )
    shards = [each for each, _ in cut_trials(trials, ["k"], [KernelShard(1, 1, 1)], sweep)]
    setup_s = setup_seconds(sweep.problem(problems[-1]), final=True)
    assert len(shards) >= 2
    assert len(shards) * setup_s < sum(each.seconds for each in shards) / 5


@given(st.integers(0, 40), st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=80))
def test_a_backlog_hands_out_each_task_until_it_is_done(tasks, moves):
    backlog, done = Backlog(tasks, 4), []
    for lane, fails in [*moves, *[(0, False)] * tasks]:
        if (task := backlog.take(lane)) is not None:
            backlog.give_back(lane, [task]) if fails else done.append(task)
    assert (sorted(done), bool(backlog)) == (list(range(tasks)), False)


@pytest.mark.long
def test_tables_and_cache_files_do_not_depend_on_the_cuts(sweep, cache_dir):
    shapes = ",".join(f"{m}x16x16" for m in range(1, 9))
    small = sweep(name="small", shapes=shapes, job_time="0.1s")
    shards = len(list(small.glob(".work/*/round0/profiled/*")))
    assert shards >= 4
    assert len(list(small.glob(".work/*/round0/built/*"))) >= 2
    assert len(list(cache_dir.glob("v1/journals/measurements-*/*"))) < 8 + shards
    assert_same_tables(small, sweep(shapes=shapes, max_age="0"))
