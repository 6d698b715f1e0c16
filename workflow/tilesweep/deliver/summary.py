"""What the terminal shows when a sweep ends."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from tilesweep.core.problem import DType, Kind, Layout, Op, Shape
from tilesweep.core.status import Source, Status

_WHAT_TIMES_ARE = {
    Source.EMULATED: "Emulated times come from a simulated clock. They are not measurements.",
    Source.PREDICTED: "Predicted times (~) come from the cost model. Those kernels never ran.",
}


def print_summary(console: Console, tables: Path, published: Path) -> None:
    manifest = json.loads((tables / "manifest.json").read_text())
    best = pd.read_parquet(tables / "best.parquet")
    rows = pd.read_parquet(tables / "measurements.parquet", columns=["status", "detail"])

    console.print(_winners(best, f"Best kernels on {manifest['config']['soc']}"))
    for source, meaning in _WHAT_TIMES_ARE.items():
        if (best["source"] == source).any():
            console.print(meaning, style="yellow")
    counts = rows["status"].value_counts()
    console.print("Rows: " + ", ".join(f"{count:,} {status}" for status, count in counts.items()))
    failures = rows[~rows["status"].isin([Status.OK, Status.NOT_BUILT, Status.NOT_RUN])]
    for status, detail in failures.drop_duplicates("status").itertuples(index=False):
        console.print(f"First {status}: {detail}", style="red")
    by_reason: dict[str, list[str]] = {}
    for family, reason in manifest["not_built"].items():
        by_reason.setdefault(reason, []).append(family)
    for reason, families in by_reason.items():
        console.print(f"Not built: {', '.join(families)}: {reason}.")
    console.print(f"Files: {published}/ has best.csv, measurements.parquet and sources/")


def describe_problem(row: dict[Any, Any]) -> str:
    kind = Kind(Op(row["op"]), DType(row["dtype"]), DType(row["out_dtype"]), Layout(row["layout"]))
    return kind.describe(Shape(row["batch"], row["m"], row["n"], row["k"]), row["groups"])


def _winners(best: pd.DataFrame, title: str) -> Table:
    table = Table(title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Problem", overflow="fold")
    table.add_column("Kernel", overflow="fold")
    for heading in ("us", "TFLOPS", "vs\ndefault"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Source", no_wrap=True)
    for row in best.to_dict("records"):
        if row["status"] == Status.OK:
            speedup = "-" if pd.isna(row["speedup"]) else f"{row['speedup']:.2f}x"
            figures = [f"{row['time_us']:,.2f}", f"{row['tflops']:.1f}", speedup]
        elif row["source"] == Source.PREDICTED:
            figures = [f"~{row['predicted_us']:,.2f}", "-", "-"]
        else:
            figures = ["-", "-", "-"]
        # Two short lines each, so that the table fits in 80 columns.
        problem = re.sub(r"(\dx\d+) ", r"\1\n", describe_problem(row))
        table.add_row(problem, _describe_kernel(row), *figures, row["source"])
    return table


def _describe_kernel(row: dict[Any, Any]) -> str:
    if pd.isna(row["kernel"]):
        return f"none worked ({row['status']})"
    tile = row["kernel"].rpartition("xRowMajor_")[2]
    # L0's M and N are those of L1.
    tile = re.sub(r"^(\d+x\d+x)(\d+)_\1", r"\1\2/", tile).replace("_swizzle", " sw")
    return f"{row['family']}\n{tile.replace('_', ' ')}"
