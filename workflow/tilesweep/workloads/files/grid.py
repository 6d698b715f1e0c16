"""Rows of text under a header, whichever format they came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tilesweep.core.errors import UserError
from tilesweep.workloads.files.columns import Content, positions

HEADER_ROWS = 100
"""How far down a header may be."""
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")

Rows = Iterator[tuple[int, list[str]]]
"""Each has its number in the file."""


@dataclass(frozen=True)
class Grid:
    content: Content
    where: str
    """What goes before a row's number in a message, such as "shapes.csv, line"."""
    start: int
    header: list[str]
    rows: Rows
    decimal_comma: bool = False
    notes: Sequence[str] = ()

    def error(self, number: int, cause: object) -> UserError:
        return UserError(f"{self.where} {number}: {cause}.")

    def positions(self, known: dict[str, str]) -> dict[str, int]:
        try:
            return positions(self.header, known)
        except ValueError as error:
            raise self.error(self.start, error) from None


def as_wide_as(header: Sequence[str], cells: list[str]) -> list[str]:
    """Pad or trim a row to the header's width: some programs drop or add empty cells at the end."""
    if len(cells) == len(header):
        return cells
    if any(cell.strip() for cell in cells[len(header) :]):
        raise ValueError(
            f"the header has {len(header)} fields, and this row {len(cells)}. "
            "Check its quotes and commas"
        )
    return (cells + [""] * len(header))[: len(header)]


def listed(names: Iterable[str], most: int = 8) -> str:
    items = list(names)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
