"""Writing a sweep's measurements in msTuner's CSV and console formats."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from tilesweep.core.problem import Kind, Op
from tilesweep.core.status import Source, Status
from tilesweep.families.tiling import WIDE
from tilesweep.hardware.chip import ACCUMULATOR_BYTES
from tilesweep.mstuner.columns import COLUMNS, DURATION, EMULATOR_ID, tensors

Case = dict[str, str]
"""A row of the CSV, without the extra columns that don't apply to it."""

_RULE = "=" * 32
_TOP = 10


def log_line(level: str, message: str) -> str:
    return "\n".join(f"[{level:<5}] {line}" for line in message.splitlines())


def cases_of(measurements: pd.DataFrame) -> list[Case]:
    """Return the kernels that worked, in msTuner's order.

    The others get no case: any number in their place could be taken for a time.
    """
    worked = measurements[measurements["status"] == Status.OK]
    rows = worked.sort_values(["family", *WIDE.axes]).to_dict("records")
    return [_case(number, row) for number, row in enumerate(rows, 1)]


def failures_of(measurements: pd.DataFrame) -> Iterator[str]:
    """Yield a message about the kernels that failed, for each family and status."""
    failed = measurements[measurements["status"] != Status.OK]
    for (family, status), rows in failed.groupby(["family", "status"]):
        first, noun = rows.iloc[0], "kernels" if len(rows) > 1 else "kernel"
        yield (
            f"{family}: {len(rows)} {noun} failed with {status}. "
            f"The first is {first['kernel']}: {first['detail']}"
        )


def as_csv(cases: Sequence[Case]) -> str:
    return _table(cases, _header(cases))


def case_block(case: Case) -> str:
    l1, l0, swizzle = case["description"].rsplit("_", 3)[1:]
    tile = {"l0_tile_shape": l0, "l1_tile_shape": l1, "swizzle": swizzle}
    fields = {key: case[key] for key in COLUMNS[: COLUMNS.index("m")]} | tile | case
    return f"{_RULE}\n\n" + "".join(f"{key:>20} : {text}\n" for key, text in fields.items()) + "\n"


def top_ten(cases: Sequence[Case]) -> str:
    fastest = sorted(cases, key=lambda case: float(case[DURATION]))[:_TOP]
    return f"{_RULE}\nTop {_TOP}:\n{_table(fastest, _header(cases))}"


def _case(number: int, row: dict[Any, Any]) -> Case:
    kind = Kind.from_row(row)
    measured = row["source"] == Source.MEASURED
    fields = {
        "case_id": number,
        DURATION: f"{row['time_us']:.3f}",
        "device_id": int(row["card"]) if measured else EMULATOR_ID,
        "operation": "Gemm",
        "description": row["kernel"],
        **{axis: row[axis] for axis in "mnk"},
        **tensors(kind),
    }
    if kind.op is Op.GELU:
        fields["element_size"] = ACCUMULATOR_BYTES
    if kind.op.grouped_axis:
        fields["group_count"] = row["groups"]
    if not measured:
        fields["source"] = row["source"]
    return {key: str(value) for key, value in fields.items()}


def _header(cases: Sequence[Case]) -> list[str]:
    return [*COLUMNS, *sorted({key for case in cases for key in case}.difference(COLUMNS))]


def _table(cases: Sequence[Case], header: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(cases)
    return text.getvalue()
