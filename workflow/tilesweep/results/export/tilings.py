"""Tuned run-time tilings, as a C++ look-up table and as JSON for each family with a struct."""

import json
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.m_range import Weight
from tilesweep.core.problem import DType, Kind, Layout, Op, Problem, Shape
from tilesweep.families.family import Family, Struct
from tilesweep.families.registry import all_families
from tilesweep.hardware.processor import Processor
from tilesweep.results.export.choice import Row
from tilesweep.results.export.ranges import Intervals, spans_of_runs
from tilesweep.results.export.sources import arguments_in
from tilesweep.results.export.table import Table, interval_columns, origin_of, problem_columns
from tilesweep.results.export.text import render_template
from tilesweep.store.intervals import Interval

FORMAT_VERSION = 1

_MEMBER = re.compile(r"([A-Za-z_]\w*(\[\d+\])*\.)*[A-Za-z_]\w*(\[\d+\])*", re.ASCII)
_SIZES = ("batch", "m", "n", "k")
_HAS_GROUPS = "its tiling may depend on the groups' sizes, which the look-up doesn't take"


def tiling_files(
    best: pd.DataFrame,
    chip: Processor,
    families: Mapping[str, Family] | None = None,
    intervals: Sequence[Interval] = (),
) -> dict[str, bytes]:
    """Return the header and the JSON of each family with a struct, by their paths.

    `best` has each family's fastest verified kernel for each problem. Rows are passed over if their
    family is not in `families`, which are the bundled ones by default. An interval's kernel is
    in its family's table, and takes the place of that family's rows inside the interval.
    """
    families = all_families() if families is None else families
    files = {}
    for name, family in families.items():
        if not family.struct:
            continue
        rows = best[best["family"] == name]
        own = [each for each in intervals if each.kernel and each.kernel.family == name]
        if len(rows) or own:
            table = _table(family, family.struct, rows, own, chip)
            files[f"tilings/{name}.json"] = (json.dumps(table, indent=2) + "\n").encode()
            files[f"tilings/{name}.h"] = _header(table, family.struct)
    return files


def _table(
    family: Family,
    struct: Struct,
    rows: pd.DataFrame,
    intervals: Sequence[Interval],
    chip: Processor,
) -> Table:
    if bad := [field for field in struct.fields if not _MEMBER.fullmatch(field)]:
        raise UserError(f"The struct of {family.name} has {bad[0]!r}, which names no C++ member.")
    tilings, ranged, left_out = [], [], []
    anchors = Intervals(intervals).of_rows(rows)
    for position, record in enumerate(rows.to_dict("records")):
        if position in anchors:
            continue
        row = {key: None if pd.isna(value) else value for key, value in record.items()}
        entry = _entry(row)
        if reason := _why_left_out(row):
            left_out.append(entry | {"reason": reason})
        else:
            tilings.append(entry | _tiling(family, struct, row, chip))
    for each in intervals:
        if each.weight.groups:
            left_out.append(_interval_entry(each) | {"reason": _HAS_GROUPS})
        else:
            ranged.append(_interval_entry(each) | {"runs": _runs(family, struct, each)})
    sources = [*rows["source"], *(each.source for each in intervals)]
    return {
        "format_version": FORMAT_VERSION,
        **origin_of(pd.DataFrame({"source": sources}), chip),
        "cube_cores": chip.cores,
        "family": family.name,
        "struct": struct.name,
        "header": struct.header,
        "tilings": tilings,
        "left_out": left_out,
    } | ({"intervals": ranged} if ranged else {})


def _entry(row: Row) -> Row:
    time_us, baseline_us = row["time_us"], row["baseline_us"]
    return problem_columns(row) | {
        "count": 1 if row["count"] is None else int(row["count"]),
        "label": row["label"] or None,
        "kernel": row["kernel"],
        "source": row["source"],
        "time_us": time_us,
        "baseline_us": baseline_us,
        "speedup": baseline_us and round(baseline_us / time_us, 6),
    }


def _interval_entry(interval: Interval) -> Row:
    assert interval.kernel
    return interval_columns(interval.weight, interval.m_from, interval.m_to) | {
        "label": interval.label or None,
        "kernel": interval.kernel.name,
        "tile": interval.kernel.axes,
        "source": interval.source,
        "m_inside": interval.m_inside,
        "time_us": interval.time_us,
        "baseline_us": interval.baseline_us,
        "speedup": interval.speedup and round(interval.speedup, 6),
    }


def _why_left_out(row: Row) -> str | None:
    if row["groups"]:
        return _HAS_GROUPS
    if row["baseline_us"] is not None and row["time_us"] > row["baseline_us"]:
        return "the heuristic's tiling is faster"
    return None


def _tiling(family: Family, struct: Struct, row: Row, chip: Processor) -> Row:
    tile = {axis: int(row[axis]) for axis in family.wide.axes}
    problem = Problem(Kind.from_row(row), Shape(*(int(row[size]) for size in _SIZES)))
    # Those that were verified, whatever a later release would fill in.
    values = arguments_in(row) or family.arguments(tile, problem, chip)
    fields = _fields(family, struct, values)
    packed = b"".join(value.to_bytes(4, "little", signed=value < 0) for value in values)
    return {"tile": tile, "fields": fields, "packed_hex": packed.hex()}


def _runs(family: Family, struct: Struct, interval: Interval) -> list[Row]:
    """Return the fields at each run's first M, and the steps of those that grow from M to M."""
    runs = []
    for run, m_to in spans_of_runs(interval):
        fields = _fields(family, struct, run.values)
        # The fields change evenly, so if both ends fit, all do.
        _fields(family, struct, run.at(m_to))
        steps = {field: step for field, step in zip(fields, run.steps, strict=True) if step}
        runs.append({"m_from": run.m_from, "m_to": m_to, "fields": fields, "steps": steps})
    return runs


def _fields(family: Family, struct: Struct, values: Sequence[int]) -> dict[str, int]:
    if len(values) != len(struct.fields) or not all(-(2**31) <= x < 2**32 for x in values):
        raise UserError(f"The struct of {family.name} must get a 32-bit value for each field.")
    return dict(zip(struct.fields, values, strict=True))


def _key(run: Row) -> list[int]:
    """Return the numbers that the header sorts by and searches for."""
    weight = Weight.from_row(run)
    kind = weight.kind
    numbers = [kind.op_number, kind.dtype.number, kind.out_dtype.number, kind.layout.number]
    return [*numbers, weight.batch, weight.n, weight.k, int(run["m_to"])]


def _header(table: Table, struct: Struct) -> bytes:
    runs = [x | {"m_from": int(x["m"]), "m_to": int(x["m"]), "steps": {}} for x in table["tilings"]]
    runs += [each | run for each in table.get("intervals", []) for run in each["runs"]]
    entries = sorted((each | {"key": _key(each)} for each in runs), key=lambda each: each["key"])
    members = [
        {
            "path": field,
            "setter": None if field.endswith("]") else re.sub(r"(\w+)$", r"set_\1", field),
            "optional": not any(x["fields"][field] or field in x["steps"] for x in entries),
        }
        for field in struct.fields
    ]
    enums = {"Op": Op, "DType": DType, "Layout": Layout}
    context = table | {"entries": entries, "members": members, "enums": enums}
    return render_template("tilings.h", context)
