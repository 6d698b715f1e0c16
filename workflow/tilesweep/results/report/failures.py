"""Grouping the rows that have no time, by status and then by cause."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tilesweep.core.status import Status
from tilesweep.results.report.entries import UNTRIED

_MOST_CAUSES = 6
# A kernel's name, an address, or a number that is not part of a name such as L0A or MTE2.
_PARTICULARS = r"\w+Major_\w+|\b0x[0-9a-fA-F]+|-?\b(\d[\d.,]*(e[+-]?\d+)?|nan\b|inf\b)"
_MEANINGS = {
    Status.WRONG_RESULT: "The output differs from numpy's, or a program's own check failed",
    Status.HAZARD: "A race, a deadlock, or an access out of range",
    Status.DEVICE_FAULT: "The worker or the program crashed, or the device reported an error",
    Status.TIMEOUT: "No result within timeout_s",
    Status.OUT_OF_MEMORY: "On the device or the host",
    Status.COMPILE_FAILED: "The whole errors are in logs/",
    Status.REFUSED: "The kernel says that it can't run the problem",
    Status.NOT_BUILT: "Its family can't be built here",
    Status.NOT_RUN: "Never timed",
}


@dataclass(frozen=True)
class Cause:
    """Rows whose details differ only in numbers and kernels' names, and the first of them."""

    rows: int
    problems: int
    detail: str
    kernel: str
    problem: int


@dataclass(frozen=True)
class Failure:
    status: Status
    meaning: str
    rows: int
    causes: list[Cause]
    """The most common."""

    @property
    def is_fault(self) -> bool:
        return self.status not in (Status.REFUSED, *UNTRIED)

    @property
    def other_rows(self) -> int:
        return self.rows - sum(cause.rows for cause in self.causes)


def failures_of(trials: pd.DataFrame) -> list[Failure]:
    """Return a Failure for each status other than `ok` that occurs, the gravest first."""
    rows = trials.loc[trials["status"] != Status.OK, ["status", "detail", "kernel", "problem"]]
    if rows.empty:
        return []
    rows = rows.assign(cause=_causes(rows["detail"]))
    by_status = ((status, rows[rows["status"] == status]) for status in _MEANINGS)
    return [
        Failure(status, _MEANINGS[status], len(own), _commonest(own))
        for status, own in by_status
        if len(own)
    ]


def _causes(details: "pd.Series[str]") -> np.ndarray:
    """Return a number for each row, equal where details differ only in numbers and kernels.

    A row with no detail has the code -1, which picks the number that is appended.
    """
    texts = pa.array(details.cat.categories, pa.large_string())
    patterns = pc.replace_substring_regex(texts, _PARTICULARS, "#").dictionary_encode()
    return np.append(patterns.indices.to_numpy(), -1)[details.cat.codes.to_numpy()]


def _commonest(rows: pd.DataFrame) -> list[Cause]:
    causes = []
    for cause in rows["cause"].value_counts().head(_MOST_CAUSES).index:
        own = rows[rows["cause"] == cause]
        (first,) = own.head(1).to_dict("records")
        detail = "" if pd.isna(first["detail"]) else first["detail"]
        problems = own["problem"].nunique()
        causes.append(Cause(len(own), problems, detail, first["kernel"], first["problem"]))
    return causes
