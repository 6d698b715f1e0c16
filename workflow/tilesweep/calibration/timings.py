"""Reads measured times from a sweep's folder, one of msTuner's CSVs, or any table of tiles."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from tilesweep.calibration.cases import Case, Context, Row, case_of
from tilesweep.calibration.sheet import read_sheet
from tilesweep.core.errors import UserError
from tilesweep.core.problem import Problem
from tilesweep.core.status import Source, Status
from tilesweep.mstuner.columns import DURATION, EMULATOR_ID
from tilesweep.store.columns import PROBLEM_COLUMNS
from tilesweep.store.manifest import read_manifest
from tilesweep.store.range_rows import NO_RANGE, range_places
from tilesweep.store.results import read_table
from tilesweep.sweep.ranges import problem_at

_TIME_COLUMNS = ("duration_us", "time_us", DURATION)


@dataclass(frozen=True)
class TimedCase:
    case: Case
    group: str
    """Times of one group were taken in the same way."""
    time_us: float


@dataclass
class Timings:
    used: list[TimedCase] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows, by the reason."""


def split_off(
    timings: Sequence[TimedCase], patterns: Sequence[str]
) -> tuple[list[TimedCase], list[TimedCase]]:
    """Return the timings whose family matches none of these globs, and then the others."""
    is_held = [any(fnmatchcase(x.case.family.name, glob) for glob in patterns) for x in timings]
    pairs = list(zip(timings, is_held, strict=True))
    return [x for x, held in pairs if not held], [x for x, held in pairs if held]


def read_timings(paths: Iterable[Path], context: Context) -> Timings:
    timings = Timings()
    # A file that is given twice holds no second timing.
    for path in {path.resolve(): path for path in paths}.values():
        if path.suffix == ".parquet":
            raise UserError(f"Name the sweep's folder, not {path}: its manifest is needed too.")
        rows = _of_folder(path, context) if path.is_dir() else _of_sheet(path, context)
        for where, row, its_context in rows:
            try:
                _add(timings, row, its_context, path)
            except LookupError as error:
                timings.skipped[str(error)] += 1
            except ValueError as error:
                raise UserError(f"{where}: {error}.") from None
    return timings


def _add(timings: Timings, row: Row, context: Context, path: Path) -> None:
    source = row.get("source", "").lower()
    if source in (Source.EMULATED, Source.PREDICTED) or row.get("device_id") == str(EMULATOR_ID):
        raise LookupError("the time is emulated or predicted, not measured")
    if (status := row.get("status") or Status.OK).lower() != Status.OK:
        raise LookupError(f"the status is {status!r:.80}, not ok")
    if not (time_us := _time_us(row)):
        raise LookupError("there is no time")
    case = case_of(row, context)
    if not case.knows_kernel:
        raise LookupError("there is neither an L1 tile nor a family whose default is known")
    group = row.get("group") or f"{path.name or path} {case.problem}"
    timings.used.append(TimedCase(case, group, time_us))


def _time_us(row: Row) -> float:
    column = next((name for name in _TIME_COLUMNS if row.get(name)), _TIME_COLUMNS[0])
    text = row.get(column, "")
    if text.lower() in ("", "nan", "n/a", "-"):
        return 0
    if not re.fullmatch(r"\+?([0-9]{1,12}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", text):
        raise ValueError(f"{column} is {text!r:.80}, but must be a number such as 1234.567")
    return float(text)


def _of_sheet(path: Path, context: Context) -> Iterator[tuple[str, Row, Context]]:
    sheet = read_sheet(path)
    if not (times := [name for name in _TIME_COLUMNS if name in sheet.columns]):
        raise UserError(f"{path} has no times. Name their column {' or '.join(_TIME_COLUMNS)}.")
    for line, row in sheet.records():
        # Elsewhere, 1,234 could be a thousand.
        if sheet.delimiter == ";":
            row |= {name: row[name].replace(",", ".") for name in times}
        yield f"{path}, line {line}", row, context


def _of_folder(folder: Path, context: Context) -> Iterator[tuple[str, Row, Context]]:
    manifest, table = read_manifest(folder), read_table(folder, "measurements.parquet")
    # An import's sizes are null, since msTuner doesn't record them.
    grouped = [Problem.from_record(x) for x in manifest.problems if any(x["groups"])]
    sizes = table.loc[table["groups"] > 0, PROBLEM_COLUMNS].drop_duplicates()
    grouped[:0] = (
        problem_at(manifest.ranges[place], m, manifest.config["seed"])
        for place, m in zip(range_places(sizes, manifest.ranges), sizes["m"], strict=True)
        if place != NO_RANGE
    )
    context = replace(context, recorded={(x.kind, x.shape, len(x.groups)): x for x in grouped})
    table["soc"] = table["soc"].fillna(manifest.config.get("arch") or "")
    for row in table.astype(object).where(table.notna(), "").astype(str).to_dict("records"):
        yield f"{folder}, {row['kernel']}", {str(k): v for k, v in row.items()}, context
