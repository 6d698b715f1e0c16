"""The exported look-up tables, compiled and called."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tilesweep.core.errors import UserError
from tilesweep.core.problem import DType, Layout, Op
from tilesweep.families.ascendc.structs import cube, pp_matmul
from tilesweep.families.family import Space, Struct
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip
from tilesweep.results.export.tilings import tiling_files
from tilesweep.store.columns import Table
from tilesweep.store.tables import schema_of, to_table

CHIP = find_chip("a2", "910B2")
LABEL = 'end */ "quoted" ??/\n#error 层\\'
SMALL = ("shape.m", "shape.n", "tile", "signed_one", "big", "pair[1]", "newer")
SHAPES = [(m, n) for n in (96, 32, 64) for m in (7, 300, 16, 1)]


def small_values(tile, problem, chip):
    return problem.shape.m, problem.shape.n, tile["size"], -3, 2**32 - 2, chip.cube_cores, 0


def family_with(fields, fill=small_values):
    struct = Struct("Small", "small.h", fields, fill)
    wide = Space({"size": (16, 32)})
    plain = all_families()["ascendc_matmul"]
    return replace(plain, name="9own", wide=wide, runtime_axes=("size",), struct=struct)


def exported(family, *changes):
    usual = {"kernel": "k", "family": family.name, "op": "gemm", "layout": "rr", "groups": 0}
    usual |= {"dtype": "fp16", "out_dtype": "fp16", "batch": 1, "m": 16, "n": 32, "k": 64}
    usual |= {"size": 16, "source": "emulated", "time_us": 2.0, "baseline_us": 3.0}
    rows = pd.DataFrame([usual | each for each in changes])
    best = to_table(rows, schema_of(Table.BEST, ["size", "l1_m"])).to_pandas()
    return tiling_files(best, CHIP, all_families() | {family.name: family})


def query(
    m, n, op=Op.GEMM, dtype=DType.FP16, out_dtype=DType.FP16, layout=Layout.RR, batch=1, k=64
):
    names = (f"k{x.title().replace('_', '')}" for x in (op, dtype, out_dtype, layout))
    kind = "Op::{}, DType::{}, DType::{}, Layout::{}".format(*names)
    return f"{{{kind}, {batch}, {m}, {n}, {k}}}"


def run_cpp(folder, files, declarations, body, *flags):
    """Return what it prints, or else the compiler's complaint."""
    (folder / "table.h").write_bytes(files["tilings/9own.h"])
    (folder / "main.cpp").write_text(f"""
        #include "table.h"
        #include <cstdio>
        #include <cstring>
        {declarations}
        using namespace tilesweep_9own;
        template <class T> void Show(const Problem& problem) {{
          T tiling;
          unsigned char bytes[sizeof(T)];
          memset(static_cast<void*>(&tiling), 0xee, sizeof(T));
          printf("%d ", Find(problem, tiling));
          memcpy(bytes, &tiling, sizeof(T));
          for (unsigned char byte : bytes) printf("%02x", byte);
          puts("");
        }}
        int main() {{ {body} }}
    """)
    strict = ("-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror")
    command = [os.environ.get("CXX", "c++"), *strict, *flags, "main.cpp", "-o", "main"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return built.stderr or subprocess.check_output([folder / "main"], text=True)


def small_struct(tile="uint32_t tile;", newer="int32_t newer;"):
    return f"""struct Small {{
        struct {{ uint32_t m, n; }} shape; {tile} int32_t signed_one; uint32_t big;
        uint32_t pair[2]; {newer} }};"""


def small_hex(m, n, size, newer="00000000"):
    words = "".join(x.to_bytes(4, "little").hex() for x in (m, n, size))
    return f"{words}fdfffffffeffffffeeeeeeee18000000{newer}"


def test_each_tuned_problem_fills_the_struct_and_any_other_leaves_it(tmp_path):
    rows = [{"m": m, "n": n, "size": m + n, "label": LABEL} for m, n in SHAPES]
    other = {"op": "dequant_token", "dtype": "int8", "out_dtype": "bf16", "layout": "cs"}
    files = exported(family_with(SMALL), *rows, other | {"size": 5}, {"m": 2, "time_us": 3.5})
    known = [query(m, n) for m, n in SHAPES]
    known.append(query(16, 32, Op.DEQUANT_TOKEN, DType.INT8, DType.BF16, Layout.CS))
    changes = [{"op": Op.BIAS}, {"dtype": DType.BF16}, {"out_dtype": DType.FP32}]
    changes += [{"layout": Layout.RC}, {"batch": 2}, {"k": 65}, {"k": 64 + 2**32}]
    unknown = [query(16, 32, **each) for each in changes]
    unknown += [query(2, 32), query(32, 16), query(0, 0), query(301, 96)]
    body = "".join(f"Show<Small>({each});" for each in known + unknown)
    body += 'printf("%s %u %d", kSoc, kCubeCores, kTimesAreEmulated);'
    assert run_cpp(tmp_path, files, small_struct(), body).splitlines() == [
        *(f"1 {small_hex(m, n, m + n)}" for m, n in SHAPES),
        f"1 {small_hex(16, 32, 5)}",
        *[f"0 {'ee' * 32}"] * len(unknown),
        "Ascend910B2 24 1",
    ]


def test_a_method_stands_in_for_a_member_and_only_an_unused_field_may_be_missing(tmp_path):
    files, body = exported(family_with(SMALL), {}), f"Show<Small>({query(16, 32)});"
    method = "private: int32_t tile; public: void set_tile(int32_t value) { tile = value; }"
    older = small_struct(method, "int32_t reserved;")
    assert run_cpp(tmp_path, files, older, body) == f"1 {small_hex(16, 32, 16, 'eeeeeeee')}\n"
    complaint = run_cpp(tmp_path, files, small_struct("uint32_t other;"), body)
    assert "error" in complaint
    assert "tile" in complaint


def test_a_table_with_no_entry_still_compiles(tmp_path):
    files = exported(family_with(SMALL), {"time_us": 4.0})
    body = f"Show<Small>({query(16, 32)});"
    assert run_cpp(tmp_path, files, small_struct(), body) == f"0 {'ee' * 32}\n"


def test_the_json_has_the_fields_the_times_and_what_was_left_out():
    files = exported(
        family_with(SMALL),
        {"label": LABEL, "count": 4},
        {"m": 2, "time_us": 3.0},
        {"m": 3, "baseline_us": None},
        {"m": 4, "time_us": 3.01},
        {"m": 5, "op": "grouped_m", "groups": 2},
        {"m": 6, "family": "ascendc_matmul", "size": None, "l1_m": 16},
    )
    assert sorted(files) == ["tilings/9own.h", "tilings/9own.json"]
    table = json.loads(files["tilings/9own.json"])
    assert [(x["m"], x["speedup"]) for x in table["tilings"]] == [(16, 1.5), (2, 1.0), (3, None)]
    assert [each["m"] for each in table["left_out"]] == [4, 5]
    first = table["tilings"][0]
    assert (first["label"], first["count"], first["tile"]) == (LABEL, 4, {"size": 16})
    assert first["fields"] == dict(zip(SMALL, (16, 32, 16, -3, 2**32 - 2, 24, 0), strict=True))
    assert first["packed_hex"] == "100000002000000010000000fdfffffffeffffff1800000000000000"
    assert (table["soc"], table["cube_cores"], table["struct"]) == ("Ascend910B2", 24, "Small")


@pytest.mark.parametrize("source", ["emulated", "measured"])
def test_only_emulated_times_are_marked(source):
    files = exported(family_with(SMALL), {"source": source})
    assert [b"EMULATED" in each for each in files.values()] == [source == "emulated"] * 2
    assert (b"kTimesAreEmulated = true" in files["tilings/9own.h"]) == (source == "emulated")


@pytest.mark.parametrize(
    ("fields", "values", "cause"),
    [(["a; b"], [1], "names no C"), (["a"], [2**32], "32-bit"), (["a", "b"], [1], "each field")],
)
def test_a_struct_that_cannot_be_written_is_refused(fields, values, cause):
    with pytest.raises(UserError, match=cause):
        exported(family_with(fields, lambda *_: values), {})


def checkout(variable):
    if not os.environ.get(variable):
        pytest.skip(f"${variable} is not set")
    return Path(os.environ[variable])


def numbered(fields):
    """Each field gets its place as its value, so a wrong order shows."""
    files = exported(family_with(fields, lambda *_: range(1, len(fields) + 1)), {})
    return files, f"1 {json.loads(files['tilings/9own.json'])['tilings'][0]['packed_hex']}\n"


def test_it_fills_the_real_pp_matmul_struct(tmp_path):
    header = checkout("VLLM_ASCEND_SOURCE") / "csrc/batch_matmul_transpose/op_host/tiling"
    files, expected = numbered(pp_matmul.FIELDS)
    body = f"Show<pp_matmul::PpMatmulTilingData>({query(16, 32)});"
    include = '#include "tiling_data.h"'
    assert run_cpp(tmp_path, files, include, body, f"-isystem{header}") == expected


def test_it_fills_the_real_cube_tilings_of_the_kernel_and_of_the_host(tmp_path):
    devkit = checkout("ASC_DEVKIT_SOURCE")
    headers = devkit / "include/adv_api/matmul"
    generator = devkit / "impl/adv_api/cmake/scripts/gen_kernel_tiling_data_def.py"
    subprocess.run([sys.executable, generator, headers, tmp_path / "kernel_tiling.h"], check=True)
    # These macros come with CANN, and give each field a set_ method.
    (tmp_path / "register").mkdir()
    (tmp_path / "register/tilingdata_base.h").write_text("""
        #define BEGIN_TILING_DATA_DEF(name) class name {
        #define TILING_DATA_FIELD_DEF(T, x) public: void set_##x(T v) { x##_ = v; } private: T x##_
        #define END_TILING_DATA_DEF }
    """)
    files, expected = numbered(cube.FIELDS)
    includes = '#include "kernel_tiling.h"\n#include "matmul_tilingdata.h"'
    spaces = ("AscendC::tiling", "optiling")
    body = "".join(f"Show<{space}::TCubeTiling>({query(16, 32)});" for space in spaces)
    assert run_cpp(tmp_path, files, includes, body, "-I.", f"-I{headers}") == expected * 2
