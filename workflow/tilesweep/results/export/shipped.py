"""The columns of `best` that say what the sweep's own export has for each problem."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.results.export.choice import Tolerances, choose
from tilesweep.results.export.patch import choose_variant
from tilesweep.store.intervals import Interval
from tilesweep.store.manifest import SweepRecord


def with_shipped(
    best: pa.Table, measurements: pa.Table, record: SweepRecord, intervals: Sequence[Interval] = ()
) -> pa.Table:
    """Fill in `shipped_kernel`, `shipped_us` and `declined`.

    An anchor's follow its interval. It has no `shipped_us` if that kernel wasn't timed at its M.
    """
    is_needed = pc.fill_null(measurements["final_check"], True)
    if intervals:
        names = pa.array({each.kernel.name for each in intervals if each.kernel}, pa.string())
        is_needed = pc.or_(is_needed, pc.is_in(measurements["kernel"], names))
    winners, rows = best.to_pandas(), measurements.filter(is_needed).to_pandas()
    if record.program:
        choice = choose_variant(winners, rows, record.program)
    else:
        choice = choose(winners, rows, record.baselines, Tolerances.of(record.config), intervals)
    picks = [choice.picks.get(index, {}) for index in range(len(best))]
    columns = {
        "shipped_kernel": [pick.get("kernel") for pick in picks],
        "shipped_us": [pick.get("time_us") for pick in picks],
        "declined": [choice.declined.get(index) for index in range(len(best))],
    }
    for name, values in columns.items():
        column = pa.array(values, best.schema.field(name).type)
        best = best.set_column(best.column_names.index(name), name, column)
    return best
