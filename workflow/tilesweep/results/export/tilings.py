"""Tuned run-time tilings, as a C++ look-up table and as JSON for each family with a struct."""

import json
import re
from collections.abc import Mapping

import pandas as pd

from tilesweep.core.errors import UserError
from tilesweep.core.problem import DType, Kind, Layout, Op, Problem, Shape
from tilesweep.families.family import Family, Struct
from tilesweep.families.registry import all_families
from tilesweep.hardware.processor import Processor
from tilesweep.results.export.choice import Row
from tilesweep.results.export.sources import arguments_in
from tilesweep.results.export.table import Table, origin_of, problem_columns
from tilesweep.results.export.text import render_template

FORMAT_VERSION = 1

_MEMBER = re.compile(r"([A-Za-z_]\w*(\[\d+\])*\.)*[A-Za-z_]\w*(\[\d+\])*", re.ASCII)
_SIZES = ("batch", "m", "n", "k")


def tiling_files(
    best: pd.DataFrame, chip: Processor, families: Mapping[str, Family] | None = None
) -> dict[str, bytes]:
    """Return the header and the JSON of each family with a struct, by their paths.

    `best` has each family's fastest verified kernel for each problem. Rows are passed over if their
    family is not in `families`, which are the bundled ones by default.
    """
    families = all_families() if families is None else families
    files = {}
    for name, rows in best.groupby("family", observed=True):
        family = families.get(str(name))
        if family and family.struct:
            table = _table(family, family.struct, rows, chip)
            files[f"tilings/{name}.json"] = (json.dumps(table, indent=2) + "\n").encode()
            files[f"tilings/{name}.h"] = _header(table, family.struct)
    return files


def _table(family: Family, struct: Struct, rows: pd.DataFrame, chip: Processor) -> Table:
    if bad := [field for field in struct.fields if not _MEMBER.fullmatch(field)]:
        raise UserError(f"The struct of {family.name} has {bad[0]!r}, which names no C++ member.")
    tilings, left_out = [], []
    for record in rows.to_dict("records"):
        row = {key: None if pd.isna(value) else value for key, value in record.items()}
        entry = _entry(row)
        if reason := _why_left_out(row):
            left_out.append(entry | {"reason": reason})
        else:
            tilings.append(entry | _tiling(family, struct, row, chip))
    return {
        "format_version": FORMAT_VERSION,
        **origin_of(rows, chip),
        "cube_cores": chip.cores,
        "family": family.name,
        "struct": struct.name,
        "header": struct.header,
        "tilings": tilings,
        "left_out": left_out,
    }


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


def _why_left_out(row: Row) -> str | None:
    if row["groups"]:
        return "its tiling may depend on the groups' sizes, which the look-up doesn't take"
    if row["baseline_us"] is not None and row["time_us"] > row["baseline_us"]:
        return "the heuristic's tiling is faster"
    return None


def _tiling(family: Family, struct: Struct, row: Row, chip: Processor) -> Row:
    tile = {axis: int(row[axis]) for axis in family.wide.axes}
    problem = Problem(Kind.from_row(row), Shape(*(int(row[size]) for size in _SIZES)))
    # Those that were verified, whatever a later release would fill in.
    values = arguments_in(row) or family.arguments(tile, problem, chip)
    if len(values) != len(struct.fields) or not all(-(2**31) <= x < 2**32 for x in values):
        raise UserError(f"The struct of {family.name} must get a 32-bit value for each field.")
    packed = b"".join(value.to_bytes(4, "little", signed=value < 0) for value in values)
    fields = dict(zip(struct.fields, values, strict=True))
    return {"tile": tile, "fields": fields, "packed_hex": packed.hex()}


def _key(tiling: Row) -> list[int]:
    """Return the numbers that the header sorts by and searches for."""
    kind = Kind.from_row(tiling)
    numbers = [kind.op_number, kind.dtype.number, kind.out_dtype.number, kind.layout.number]
    return numbers + [int(tiling[size]) for size in _SIZES]


def _header(table: Table, struct: Struct) -> bytes:
    entries = sorted((each | {"key": _key(each)} for each in table["tilings"]), key=_key)
    members = [
        {
            "path": field,
            "setter": None if field.endswith("]") else re.sub(r"(\w+)$", r"set_\1", field),
            "optional": not any(each["fields"][field] for each in entries),
        }
        for field in struct.fields
    ]
    enums = {"Op": Op, "DType": DType, "Layout": Layout}
    context = table | {"entries": entries, "members": members, "enums": enums}
    return render_template("tilings.h", context)
