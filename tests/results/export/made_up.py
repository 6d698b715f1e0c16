"""An Ascend sweep with made-up rows and intervals, and asking its header with no kernel built."""

import subprocess
from dataclasses import asdict, astuple
from typing import NamedTuple

import pandas as pd

from results.export.exports import HERE, numbers_of, table
from support import CHIP, COMPILER
from tilesweep.core.kernel import source_name
from tilesweep.families.ascendc.structs.pp_matmul import FIELDS
from tilesweep.families.candidates import kernel_of
from tilesweep.families.registry import all_families
from tilesweep.results.export.shipped import with_shipped
from tilesweep.store import tables
from tilesweep.store.columns import Table, axes_of
from tilesweep.store.manifest import CANDIDATES, SweepRecord
from tilesweep.store.results import write_results


def kernel_for(problem, family="ascendc_matmul", **changes):
    """Return the problem's baseline, with some axes changed."""
    declared = all_families()[family]
    return kernel_of(declared, problem.kind, declared.baseline_for(problem, CHIP) | changes)


def row_for(problem, kernel, time_us, **changes):
    arguments = all_families()[kernel.family].arguments(kernel.axes, problem, CHIP)
    row = {"kernel": kernel.name, "family": kernel.family, "groups": len(problem.groups)}
    row |= kernel.axes | problem.kind.row | asdict(problem.shape)
    row |= {"arguments": " ".join(map(str, arguments)) or None, "count": 1, "device": "npu"}
    row |= {"status": "ok", "source": "measured", "time_us": time_us, "verified": 1.0}
    return row | changes


def write_sweep(folder, winners, others=(), intervals=(), **record):
    """`winners` are the rows of `best`, and `others` the remaining measurements."""
    rows = pd.DataFrame([*winners, *others])
    kernels = {*zip(rows["kernel"], rows["family"], strict=True)}
    kernels |= {(each.kernel.name, each.kernel.family) for each in intervals if each.kernel}
    (folder / "sources").mkdir(parents=True)
    for name, family in kernels:
        mark = "_reads_group_list(" if all_families()[family].reads_group_list else ""
        (folder / f"sources/{source_name(name)}.cpp").write_text(f"// {source_name(name)}{mark}\n")

    def as_table(frame, which):
        return tables.to_table(frame, tables.schema_of(which, axes_of(rows.columns)))

    tables.write_parquet(folder / CANDIDATES, as_table(rows, Table.CANDIDATES))
    usual = {"config": {"name": "made-up", "device": "npu"}, "problems": [], "environment": {}}
    record, measurements = SweepRecord(**usual | record), as_table(rows, Table.MEASUREMENTS)
    best = as_table(rows.head(len(winners)), Table.BEST)
    best = with_shipped(best, measurements, record, intervals)
    sources = {f"sources/{path.name}": path for path in folder.glob("sources/*")}
    write_results(folder, measurements, best, record, sources, intervals)
    return folder


class Selected(NamedTuple):
    words: str
    """The kernel, or why there is none."""
    arguments: list[int]
    tiling: list[int]


class Header:
    """select.cpp, compiled against an export, with kernels that refuse nothing."""

    def __init__(self, out):
        self.out = out
        lines = ["#include <cstdint>", "#include <iostream>", 'extern "C" {']
        for name in (each["name"] for each in table(out)["kernels"]):
            lines += [
                f"const char* {name}_refusal(const int64_t*) {{ return nullptr; }}",
                f"uint64_t {name}_workspace_bytes(const int64_t*, uint32_t) {{ return 0; }}",
                f"uint64_t {name}_table(const int64_t*, uint8_t*) {{ return 0; }}",
                f"void {name}_launch(const int64_t*, uint8_t* const*, uint8_t*, uint32_t, void*,"
                " uint64_t) {}",
            ]
        lines.append("}")
        if (out / "tilings/pp_matmul.h").exists():
            nested = [field.partition(".")[2] for field in FIELDS if "." in field]
            flat = [field for field in FIELDS if "." not in field]
            printed = "".join(f" << ' ' << t.{field}" for field in FIELDS)
            lines += [
                '#include "tilings/pp_matmul.h"',
                f"struct Shape {{ uint32_t {', '.join(nested)}; }};",
                f"struct Tiling {{ Shape opShape; uint32_t {', '.join(flat)}; }};",
                f"void Print(const Tiling& t) {{ std::cout{printed}; }}",
            ]
        (out / "stand_ins.h").write_text("\n".join(lines) + "\n")
        flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{out}"]
        COMPILER.run([*flags, HERE / "select.cpp", "-o", out / "select"])

    def ask(self, problems, *, nearest=False):
        asked = (
            [int(nearest), *numbers_of(each.kind), *astuple(each.shape), len(each.groups)]
            for each in problems
        )
        text = "\n".join(" ".join(map(str, words)) for words in asked)
        printed = subprocess.check_output([self.out / "select"], input=text, text=True)
        answers = [line.split("|") for line in printed.splitlines()]
        assert len(answers) == len(problems)
        return [Selected(x[0], *([*map(int, each.split())] for each in x[1:])) for x in answers]
