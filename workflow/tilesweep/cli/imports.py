"""`tilesweep import`: msTuner's CSVs into a results folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from tilesweep.cli.arguments import gather_config
from tilesweep.core.errors import UserError
from tilesweep.core.status import Status
from tilesweep.deliver.summary import describe_problem
from tilesweep.mstuner.importer import import_csvs


def import_files(arguments: Sequence[str]) -> None:
    """`arguments` are files and KEY=VALUE pairs, in any order."""
    # A file may well be called m=256.csv.
    pairs = [each for each in arguments if re.match(r"\w+=", each) and not Path(each).exists()]
    files = [Path(each) for each in arguments if each not in pairs]
    if not files:
        raise UserError("Name at least one CSV that exists, as in `tilesweep import results.csv`.")
    imported = import_csvs(files, gather_config((), pairs))

    for row in imported.best.to_dict("records"):
        timed = row["status"] == Status.OK
        winner = f"{row['time_us']:,.3f} us, {row['kernel']}" if timed else "no kernel was timed"
        print(f"{describe_problem(row)}: {winner}")
    timed_rows = int(imported.measurements["time_us"].count())
    print(f"Rows: {timed_rows:,} timed, {len(imported.measurements) - timed_rows:,} not timed")
    print(*imported.caveats, sep="\n")
    print(f"Files: {imported.folder}/ has best.csv and measurements.parquet")
