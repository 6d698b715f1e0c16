"""Tables with a row for each shape."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op
from tilesweep.workloads.files.cells import Skip, as_text, duration, plain, quoted, whole
from tilesweep.workloads.files.columns import SHAPE_COLUMNS, positions
from tilesweep.workloads.files.grid import TOTALS, Grid, as_wide_as, listed
from tilesweep.workloads.tables.shape_row import call_of, has_transposes
from tilesweep.workloads.tally import MAX_COUNT, GemmCall, Tally

_SIZES = ("m", "n", "k", "shape")


def read_shapes(grid: Grid, tally: Tally) -> None:
    at = grid.positions(SHAPE_COLUMNS)
    _note_ignored(_unused(grid.header, at), tally)
    header = list(map(plain, grid.header))
    sizes = [at[column] for column in _SIZES if column in at]
    for number, cells in grid.rows:
        texts = list(map(plain, cells))
        filled = [text for text in texts if text.strip("-:=` ")]
        if not filled or texts[: len(header)] == header:
            continue
        if _is_remark(filled, [texts[index] for index in sizes if index < len(texts)]):
            tally.skip("a remark or a total")
            continue
        try:
            wide = as_wide_as(header, cells)
            _add({column: wide[index] for column, index in at.items()}, grid.decimal_comma, tally)
        except ValueError as error:
            raise grid.error(number, error) from None


def read_records(records: Iterable[Mapping[str, Any]], name: str, tally: Tally) -> None:
    ignored: dict[str, None] = {}
    for number, record in enumerate(records, 1):
        keys, cells = list(record), list(record.values())
        try:
            if stray := next(filter(str.isdecimal, keys), None):
                raise ValueError(f"a comma split a number before {stray}. Write digits only")
            at = positions(keys, SHAPE_COLUMNS)
            _add({column: as_text(cells[index]) for column, index in at.items()}, False, tally)
        except ValueError as error:
            raise UserError(f"{name}, row {number}: {error}.") from None
        ignored |= dict.fromkeys(_unused(keys, at))
    _note_ignored(list(ignored), tally)


def _unused(header: Sequence[str], at: dict[str, int]) -> list[str]:
    return [name for index, name in enumerate(header) if plain(name) and index not in at.values()]


def _note_ignored(names: list[str], tally: Tally) -> None:
    if names:
        tally.note(f"These columns are ignored: {listed(map(quoted, names))}.")


def _is_remark(filled: list[str], sizes: list[str]) -> bool:
    """Return whether a row is a remark or a total.

    A row with anything like a size in it is no remark, so that a typo is not passed over.
    """
    if filled[0].rstrip(":") in (*TOTALS, "合计", "总计"):
        return True
    if filled[0].startswith(("#", "//", "```")):
        return not all(size[:1].isdigit() for size in sizes if size) or len(filled) == 1
    return len(filled) == 1 and not re.match(r"[\W_]*[0-9]", filled[0])


@lru_cache(maxsize=4096)
def _call(cells: tuple[tuple[str, str], ...], decimal_comma: bool, ops: tuple[Op, ...]) -> GemmCall:
    return call_of(dict(cells), decimal_comma, ops)


def _add(cells: dict[str, str], decimal_comma: bool, tally: Tally) -> None:
    label = cells.pop("label", "")
    row = {column: text for column, cell in cells.items() if (text := plain(cell))}
    if "count" in cells and "count" not in row:
        tally.assume("count", 1)
    count = whole("count", row.pop("count", "1"), 0, MAX_COUNT, decimal_comma)
    time_us = duration("profile_us", row.pop("profile_us", ""), decimal_comma)
    try:
        call = _call(tuple(row.items()), decimal_comma, tally.ops)
        if not count:
            raise Skip("the count is 0")
    except Skip as reason:
        tally.skip(reason)
        return
    if has_transposes(row):
        tally.note("Transposes are taken as of row-major matrices, so a transposed B is layout rc.")
    if "dtype" not in row and ("dtype_a" in row) != ("dtype_b" in row):
        tally.note("Only one of A and B has a dtype, so the other is given the same.")
    tally.add(call, count, label, time_us)
