"""Reading CSV and other delimited text, as a stream."""

import codecs
import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from tilesweep.core.errors import UserError
from tilesweep.workloads.files.columns import find_header
from tilesweep.workloads.files.grid import HEADER_ROWS, Grid, Rows

DELIMITERS = ",;\t|"
MAX_LINE = 1 << 20

_MAX_HEADER = 10_000
_SAMPLE_BYTES = 1 << 20
_JSON_OR_YAML = re.compile(r"""[{}]|^\W*\[|^---|^- |:\s*\[|^\s*["']?\w+["']?:(\s|$)""")


def open_text(path: Path) -> TextIO:
    """Open a text file as Unicode, or else as GBK. Statistical detectors misread short tables."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    encoding: str = json.detect_encoding(sample)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeError:
        encoding = "gb18030" if encoding == "utf-8" else encoding
    return path.open(encoding=encoding, errors="replace", newline="")


def read_delimited(file: TextIO, name: str) -> Grid | None:
    """Read a delimited table, or return None if it has no header that tilesweep knows."""
    head = list(itertools.islice(iter(lambda: file.readline(MAX_LINE), ""), HEADER_ROWS))
    delimiters = [max(DELIMITERS, key=line.count) for line in head]
    splits = [
        line[:_MAX_HEADER].split(delimiters[index]) if _may_be_header(head[index:]) else []
        for index, line in enumerate(head)
    ]
    if not (found := find_header(splits)):
        return None
    index, content = found
    delimiter, where = delimiters[index], f"{name}, line"
    rows = numbered_rows(itertools.chain(head[index:], _lines(file, name)), delimiter, index, where)
    start, header = next(rows)
    return Grid(content, where, start, header, rows, decimal_comma=delimiter == ";")


def _may_be_header(lines: list[str]) -> bool:
    """Return whether the first line may be a CSV's header, and not JSON or YAML.

    `# m,n,k` is a header in CSV and a comment in YAML, so the lines below it decide.
    """
    line = next((line for line in lines if line.strip() and line.lstrip()[0] != "#"), "")
    return not _JSON_OR_YAML.search(line[:_MAX_HEADER])


def _lines(file: TextIO, name: str) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise UserError(f"{name} has a line of over {MAX_LINE:,} characters. Is it damaged?")
        yield line


def numbered_rows(lines: Iterable[str], delimiter: str, lines_above: int, where: str) -> Rows:
    # Strict, or an unclosed quote in someone's note would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = lines_above + 1
    try:
        for cells in reader:
            yield line, cells
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{where} {line}: {error}. Check its quotes and commas.") from None
