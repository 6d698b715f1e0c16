"""One of the ranges' rounds.

The first few time kernels across each range. The next cuts it into intervals, and has each checked.
Any after those check the intervals that had to be revised.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.search.ranges.probes import cliffs, most_telling
from tilesweep.stages.planning.contenders import Contenders, with_predictions
from tilesweep.stages.planning.ranges.findings import Findings
from tilesweep.stages.planning.ranges.intervals import first_intervals, mended
from tilesweep.stages.work.records import Cuts, PlannedInterval
from tilesweep.stages.work.rows import all_row_files, read_rows
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, save
from tilesweep.sweep.sweep import Sweep

PROBING_ROUNDS = 7
_SHARE_OF_BUDGET_A_ROUND = 0.47
# How much of each round may go to the baseline's cliffs.
_SHARES_FOR_CLIFFS = (0, 0, 0.3, 0.3, 0.3, 0.5, 1)
# The share of `min_gain` that one more time must be expected to save.
_GAIN_OF_A_PROBE = 0.002


@dataclass(frozen=True)
class _Pick:
    m: int
    kernel_id: int
    final: bool = False


def range_round(
    work: Workspace, contenders: Contenders, sweep: Sweep, round_: int, step: int
) -> pd.DataFrame:
    """Return the trials of all ranges, by their kernels' ids. `step` counts the ranges' rounds."""
    files, columns = all_row_files(work, range(round_)), ["kernel_id", "status", "time_us"]
    rows = pd.concat(read_rows(files, columns, checks=x).assign(is_check=x) for x in (False, True))
    earlier = load(work.cuts_file(round_ - 1), Cuts) if step > PROBING_ROUNDS else None
    trials, cuts = [], Cuts([])
    for place, task in enumerate(sweep.ranges):
        if step == 0:
            work.pool_file(place).unlink(missing_ok=True)
        found = Findings(task, sweep, contenders, rows, work.pool_file(place))
        if step < PROBING_ROUNDS:
            trials.append(_as_trials(found, _probes(found, step)))
            continue
        if earlier:
            intervals = mended(found, earlier.by_range[place], step - PROBING_ROUNDS - 1)
        else:
            intervals = first_intervals(found)
        cuts.by_range.append(intervals)
        trials.append(_as_trials(found, _checks(found, intervals)))
    if cuts.by_range:
        save(work.cuts_file(round_), cuts)
    return pd.concat(trials)


def _probes(found: Findings, step: int) -> list[_Pick]:
    if found.timed.empty:
        return []
    count = max(round(_SHARE_OF_BUDGET_A_ROUND * found.task.budget), 2)
    given = cliffs(found.estimates, found.prices)[: round(count * _SHARES_FOR_CLIFFS[step])]
    least_gain = found.sweep.settings.min_gain * _GAIN_OF_A_PROBE
    pairs = most_telling(found.estimates, count, least_gain, given)
    return [_Pick(found.task.probes[column], int(found.pool.ids[row])) for row, column in pairs]


def _checks(found: Findings, intervals: list[PlannedInterval]) -> list[_Pick]:
    """Return the final checks that the intervals lack, and the baseline inside each."""
    picks = []
    for each in intervals:
        if (id_ := each.kernel_id) is not None:
            picks += [_Pick(m, id_, True) for m in each.checked_at if (m, id_) not in found.checked]
            untried = (x for x in each.baseline_ids[:1] if (each.m_inside, x) not in found.tried)
            picks += [_Pick(each.m_inside, other) for other in untried if other != id_]
    return picks


def _as_trials(found: Findings, picks: list[_Pick]) -> pd.DataFrame:
    """Put the largest M first, since a worker reuses its answers for smaller ones."""
    sweep, catalogue, guests = found.sweep, found.contenders.catalogue, found.contenders.guests
    picks = sorted(picks, key=lambda each: -each.m)
    ids = np.array([each.kernel_id for each in picks], np.int64)
    indices = [found.task.index_of(each.m) for each in picks]
    predicted = [
        with_predictions(pd.DataFrame([x.axes]), sweep.problem(at), sweep.family(x.family), sweep)
        for x, at in zip(catalogue.kernels(ids), indices, strict=True)
    ]
    columns = {
        "problem": np.array(indices, np.int64),
        "predicted_us": np.array([each["predicted_us"].item() for each in predicted], float),
        "baseline_only": catalogue.is_outside(ids) & ~np.isin(ids, list(guests)),
        "fresh": False,
        "final": np.array([each.final for each in picks], bool),
    }
    return pd.DataFrame(columns, ids)
