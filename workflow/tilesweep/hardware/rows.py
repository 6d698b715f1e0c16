"""Reading the CSV files in this folder."""

import csv
import functools
from pathlib import Path


@functools.cache
def rows_in(name: str) -> list[dict[str, str]]:
    """Return the rows of a CSV file in this folder. Lines that start with # are comments."""
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))
