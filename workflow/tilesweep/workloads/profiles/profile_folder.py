"""Finding the tables in a profiler's output folder, so that each task is in only one."""

import re
from pathlib import Path

_EXPORT_TIME = re.compile(r"_[0-9]{14,}")
_OUTPUTS = ("ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output")


def profile_tables(folder: Path) -> list[Path]:
    details = sorted(folder.rglob("kernel_details.csv"))
    # torch_npu makes kernel_details.csv from the op_summary files of its run.
    summaries = _outside_runs_of(details, sorted(folder.rglob("op_summary*.csv")))
    # Some releases of msprof write each device's table twice.
    gathered = [path for path in summaries if path.parent.name in _OUTPUTS]
    summaries = gathered + _outside_runs_of(gathered, summaries)
    # Each export of a run adds files, named after its time.
    newest = {(path.parent, _EXPORT_TIME.sub("", path.name)): path for path in summaries}
    return [*details, *newest.values()]


def _outside_runs_of(tables: list[Path], paths: list[Path]) -> list[Path]:
    runs = {table.parents[1] for table in tables if table.parent.name in _OUTPUTS}
    folders = {table.parent for table in tables}
    return [path for path in paths if path.parent not in folders and runs.isdisjoint(path.parents)]
