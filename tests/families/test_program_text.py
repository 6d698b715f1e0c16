"""Marks and CATLASS tiles in a program's text, and the variants that are made of it."""

import pytest

from support import CHIP
from tilesweep.core.errors import UserError
from tilesweep.core.problem import NO_SHAPE, DType, Layout, Shape
from tilesweep.core.settings import parse_settings
from tilesweep.sweep.scope import find_scope

CATLASS = """\
using Options = GemmOptions;
using LayoutA = layout::RowMajor;
using LayoutB = layout::ColumnMajor;
// using L1TileShape = GemmShape<16, 16, 16>;
using L1TileShape = GemmShape<128, 256, 512>;
using L0TileShape = GemmShape<128, 256, 128>;
using AType = Gemm::GemmType<int8_t, LayoutA>;
using Swizzle = typename Gemm::Block::GemmIdentityBlockSwizzle<3, 0>;
int main(int argc, const char** argv) { puts("Compare success."); }
"""
L1, L0 = (f"using L{x}TileShape = GemmShape<128, 256, {k}>;" for x, k in ((1, 512), (0, 128)))
ONE_TILE = {"l1_m": 64, "l1_n": 96, "l1_k": 256, "l0_k": 32, "swizzle_offset": 1}
ONE_TILE |= {"swizzle_direction": 1}


@pytest.fixture
def scope_of(tmp_path):
    def scope_of(text, name="k.cpp", **config):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        keys = {"program": str(tmp_path / name), "expect": "right"} | config
        return find_scope(parse_settings(keys), CHIP)

    return scope_of


def variants(scope):
    (kernels,) = scope.selected
    sources = (scope.selection.program.source(x.axes) for x in kernels.kernels(range(len(kernels))))
    return [source.partition(b"\n")[2] for source in sources]


@pytest.mark.parametrize(
    ("line", "name", "value", "becomes"),
    [
        ("constexpr int k = 4; // tunable", "k", 8, "constexpr int k = 8; // tunable"),
        ("\tconstexpr\tint\tk=4;//  tun able \r", "k", 8, "\tconstexpr\tint\tk=8;//  tun able \r"),
        ("int k = f(a == 1); // depth // tunable", "k", 8, "int k = 8; // depth // tunable"),
        ("int k = 4; /* = 5; */ // tunable", "k", -1, "int k = -1; /* = 5; */ // tunable"),
        ("  int k = 4,  // tunable", "k", 100000, "  int k = 100000,  // tunable"),
        ("#define K 4 // tunable", "K", "0x10", "#define K 0x10 // tunable"),
        ("using T = S<1, 2>; // tunable", "T", "S<3, 4>", "using T = S<3, 4>; // tunable"),
        ('auto s = "//"; // tunable', "s", '"{m}\\1"', 'auto s = "{m}\\1"; // tunable'),
        ("  S<1, 2>; // tunable: L0", "L0", "S<3, 4>", "  S<3, 4> // tunable: L0"),
        ("  f(); //tunable:a-b", "a-b", "g();", "  g(); //tunable:a-b"),
    ],
)
def test_a_mark_is_replaced_and_all_else_stays(scope_of, line, name, value, becomes):
    around = b"// \xd6\xd0\xce\xc4 in GBK\n%s\nint last;"
    scope = scope_of(around % line.encode(), space={name: [value]})
    assert variants(scope) == [around % becomes.encode()]


@pytest.mark.parametrize(
    "text",
    [
        "// int k = 4; // tunable",
        "/*\nint k = 4; // tunable\n*/",
        'auto s = R"(\nint k = 4; // tunable\n)";',
        "int k = 4; // tunable, in theory",
    ],
)
def test_what_is_no_mark(scope_of, text):
    with pytest.raises(UserError, match="has no mark for 'k'"):
        scope_of(text, space={"k": [8]})


def test_only_a_names_first_mark_is_replaced(scope_of):
    scope = scope_of("int a = 1; // tunable\nint a = 1; // tunable\n", space={"a": [2]})
    assert variants(scope) == [b"int a = 2; // tunable\nint a = 1; // tunable\n"]
    assert scope.notes == ["a is replaced at line 1 only, as msKL does, and not at 2."]


def test_configs_are_tried_as_listed_and_keep_what_they_leave_out(scope_of):
    text = "a = 1; // tunable\nb = x + y; // tunable\n"
    scope = scope_of(text, configs=[{"a": "2", "b": "z"}, {"a": 3}, {"b": "x+y"}])
    assert sorted(variants(scope)) == [
        text.encode(),
        b"a = 2; // tunable\nb = z; // tunable\n",
        b"a = 3; // tunable\nb = x + y; // tunable\n",
    ]
    assert scope.selection.program.written["config"] == 2


@pytest.mark.parametrize("written", ["8192u", "0x2000", "8'192", "8 * 1024", "1UL << 13"])
def test_the_files_own_number_is_known_however_it_is_spelt(scope_of, written):
    text = f"int a = {written}; // tunable"
    scope = scope_of(text, space={"a": [8192]})
    assert (scope.selection.program.written, scope.notes) == ({"a": 8192}, [])
    assert variants(scope) == [text.encode()]


@pytest.mark.parametrize("written", ["kOther", "010", "1 << 40", "2 * b", "'8'"])
def test_a_number_that_only_stands_for_the_files_text_is_explained(scope_of, written):
    scope = scope_of(f"int a = {written}; // tunable", space={"a": [0, 8]})
    assert scope.notes == [f"In the name of the program as written, a_1 stands for {written}."]


def test_a_name_that_is_a_column_gets_another(scope_of):
    scope = scope_of("int batch = 1; // tunable", space={"batch": [1, 2]})
    assert list(scope.selected[0].tiles.columns) == ["batch_"]
    assert next(iter(scope.counts)).shape == NO_SHAPE


def test_catlass_tiles_are_found_with_their_types_and_arguments(scope_of):
    scope = scope_of(CATLASS, space=ONE_TILE, expect=None, shapes="8x16x32")
    edited = CATLASS.replace("128, 256, 512", "64, 96, 256").replace("128, 256, 128", "64, 96, 32")
    assert variants(scope) == [edited.replace("<3, 0>", "<1, 1>").encode()]
    (problem,) = scope.counts
    assert (problem.kind.dtype, problem.kind.layout) == (DType.INT8, Layout.RC)
    assert scope.running.arguments_for(problem.shape) == ["8", "16", "32", "0"]
    assert scope.running.expect == "Compare success"
    assert (
        "L1TileShape at line 5, L0TileShape at line 6 and the swizzle at line 8" in scope.notes[0]
    )


def test_the_shape_is_read_from_an_examples_arguments(scope_of):
    scope = scope_of(CATLASS.replace("GemmOp", "GroupedGemmOp"), program_args="4 8 16 32 0")
    assert [problem.shape for problem in scope.counts] == [Shape(4, 8, 16, 32)]


def test_the_files_stages_limit_its_tiles(scope_of):
    for stages in (2, 4):
        (kernels,) = scope_of(f"constexpr uint32_t l1Stages = {stages};\n{CATLASS}").selected
        tiles = kernels.tiles.columns
        most = ((tiles["l1_m"] + tiles["l1_n"]) * tiles["l1_k"]).max()
        assert CHIP.l1_bytes / 2 < stages * most <= CHIP.l1_bytes


def test_tla_shapes_an_alias_and_two_swizzles(scope_of):
    text = CATLASS.replace(L1, "using L1TileShape = Shape<_128,\r\n  Int<64>, _64>;")
    text = text.replace(L0, "using L0TileShape = L1TileShape;")
    text += "using Other = GemmIdentityBlockSwizzle<3, 1>;"
    scope = scope_of(text, space=ONE_TILE)
    (variant,) = variants(scope)
    assert b"L1TileShape = Shape<Int<64>, Int<96>, Int<256>>\r\n;" in variant
    assert b"L0TileShape = Shape<Int<64>, Int<96>, Int<32>>;" in variant
    assert variant.count(b"Swizzle<1, 1>") == 2
    program = scope.selection.program
    assert program.source(program.written) == b'#line 1 "k.cpp"\n' + text.encode()


def test_a_mark_picks_one_of_two_definitions(scope_of):
    with pytest.raises(UserError, match="defines L1TileShape at lines 5 and 10"):
        scope_of(CATLASS + L1)
    (variant,) = variants(scope_of(f"{CATLASS}{L1} // tunable", space=ONE_TILE))
    assert variant.count(L1.encode()) == 1
    assert variant.endswith(b"<64, 96, 256>; // tunable")


MARKED = "int k0 = 4; // tunable\nint main(int argc, char** argv) {}"
SPACE = {"space": {"k0": [8]}}


def test_files_that_change_under_a_sweep_stop_it(scope_of, tmp_path):
    (file := tmp_path / "input.bin").write_text("1")
    running = scope_of(MARKED, **SPACE, program_files=str(file)).running
    running.check_files()
    file.write_text("2")
    with pytest.raises(UserError, match="has changed since the sweep began"):
        running.check_files()


@pytest.mark.parametrize(
    ("text", "config", "message"),
    [
        (MARKED, SPACE | {"expect": None}, "set expect=''"),
        (MARKED, {}, r"marks k0\. Give values to try"),
        (MARKED, {"space": {"K0": [8]}}, "Did you mean 'k0'"),
        (MARKED, {"space": {"k0": ["S<1", "2>"]}}, "quote the value of k0"),
        (MARKED, {"space": {"k0": ["1;\nint x"]}}, "one line"),
        (MARKED, SPACE | {"configs": [{"k0": 1}]}, "either space or configs"),
        (MARKED, SPACE | {"shapes": "8x8x8"}, "Say how k.cpp takes its shape"),
        (MARKED, SPACE | {"shapes": "8x8x8,8x8x16", "program_args": "{m}"}, "same arguments"),
        (MARKED, SPACE | {"program_args": "{m}"}, "add shapes"),
        (MARKED, SPACE | {"program_args": "{M}"}, "The placeholders are"),
        (MARKED, SPACE | {"program_files": "nowhere"}, "there is no"),
        (MARKED, SPACE | {"program_files": "."}, "holds the sweep's own results"),
        (MARKED, SPACE | {"families": "ascendc_matmul"}, "doesn't go with program"),
        (MARKED, SPACE | {"device": "none"}, "judged by running it"),
        (MARKED, SPACE | {"name": "k.cu"}, "is a CUDA program"),
        (f"#include <cuda_runtime.h>\n{MARKED}", SPACE, "is a CUDA program"),
        (MARKED.encode("utf-16"), SPACE, "UTF-16"),
        ("int k0 = 4; // tunable: k0", SPACE, "replaces the whole line"),
        ("f(4); // tunable", SPACE, r"k\.cpp:1: .* what follows an ="),
        ("int main() {}", {}, "nothing to tune"),
        (CATLASS.replace("GemmShape<128, 256, 512>", "If<a, B, C>"), {}, "line 5 is not three"),
        (CATLASS, {"shapes": "4x8x8x8"}, "takes no batch"),
        (CATLASS, {"space": {"l1_m": ["big"]}}, "whole numbers"),
        (f"using ArchTag = Arch::Ascend950;{CATLASS}", {}, "Set arch=950"),
        (MARKED, {"program": None}, "expect is for tuning a whole program"),
    ],
)
def test_what_is_refused(scope_of, text, config, message):
    with pytest.raises(UserError, match=message):
        scope_of(text, **config)
