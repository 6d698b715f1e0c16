"""The columns of `best` that say what the sweep's own export has for each problem."""

import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.deliver.export.choice import Tolerances, choose
from tilesweep.store.manifest import Manifest
from tilesweep.store.tables import SHIPPED


def with_shipped(best: pa.Table, measurements: pa.Table, manifest: Manifest) -> pa.Table:
    """Fill in `shipped_kernel`, `shipped_us` and `declined`."""
    checked = measurements.filter(pc.fill_null(measurements["final_check"], True))
    tolerances = Tolerances.of(manifest["config"])
    choice = choose(best.to_pandas(), checked.to_pandas(), manifest["baselines"], tolerances)
    picks = [choice.picks.get(index, {}) for index in range(len(best))]
    columns = {
        "shipped_kernel": [pick.get("kernel") for pick in picks],
        "shipped_us": [pick.get("time_us") for pick in picks],
        "declined": [choice.declined.get(index) for index in range(len(best))],
    }
    for name, values in columns.items():
        best = best.set_column(best.column_names.index(name), name, pa.array(values, SHIPPED[name]))
    return best
