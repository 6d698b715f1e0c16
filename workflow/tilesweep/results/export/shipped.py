"""The columns of `best` that say what the sweep's own export has for each problem."""

import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.results.export.choice import Tolerances, choose
from tilesweep.results.export.patch import choose_variant
from tilesweep.store.manifest import SweepRecord


def with_shipped(best: pa.Table, measurements: pa.Table, record: SweepRecord) -> pa.Table:
    """Fill in `shipped_kernel`, `shipped_us` and `declined`."""
    checked = measurements.filter(pc.fill_null(measurements["final_check"], True))
    if record.program:
        choice = choose_variant(best.to_pandas(), checked.to_pandas(), record.program)
    else:
        tolerances = Tolerances.of(record.config)
        choice = choose(best.to_pandas(), checked.to_pandas(), record.baselines, tolerances)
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
