"""pp_matmul's heuristic, and `tilesweep tiling pp_matmul`."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import shared_file
from tilesweep.core.problem import Problem, Shape
from tilesweep.families.ascendc.structs.pp_matmul import (
    FIELDS,
    MatmulInfo,
    MatmulType,
    TilingChoice,
    fill,
    heuristic,
    pack,
)
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip

L2_BYTES = 192 << 20


def members(info, choice):
    return dict(zip((x.removeprefix("opShape.") for x in FIELDS), fill(info, choice), strict=True))


def printed(tilesweep, keys):
    status, text = tilesweep("tiling", "pp_matmul", *keys.split())
    assert status == 0, text
    return {line.split()[0]: line.split()[1] for line in text.splitlines()[1:]}


def extended(tilesweep, text, *keys):
    Path("in.csv").write_text(text)
    status, said = tilesweep("tiling", "pp_matmul", "in.csv", "--out", "out.csv", *keys)
    assert status == 0, said
    return list(csv.DictReader(Path("out.csv").read_text().splitlines())), said


@pytest.mark.parametrize("stale", [False, True])
def test_the_golden_table_is_reproduced_byte_for_byte(tilesweep, stale):
    golden = shared_file("data/golden/pp_matmul_tilings.csv").read_bytes()
    header, *rows = (line.split(",") for line in golden.decode().splitlines())
    inputs = header.index("out_batchSize")
    added = header[inputs:] if stale else []
    lines = [header[:inputs] + added, *(row[:inputs] + ["7"] * len(added) for row in rows)]
    extended(tilesweep, "".join(f"{','.join(line)}\n" for line in lines))
    assert len(rows) == 180
    assert Path("out.csv").read_bytes() == golden


# What vllm-ascend's C++ gives at 182b75e: m0, n0, k0, swizzlCount, swizzlDirect, blockDim, key.
UPSTREAM = {
    "shapes=16x1x128x512 dtype=bf16 op=einsum layout=rz": (16, 128, 512, 1, 0, 16, 2340),
    "shapes=4096x4096x4096": (128, 256, 256, 3, 0, 20, 0),
    "shapes=40x11008x4096 layout=rc arch=a3": (64, 256, 256, 3, 1, 24, 40),
    "shapes=7x7168x300 op=bias layout=cs": (16, 192, 512, 1, 1, 20, 58517),
    "shapes=3000x70x9 op=accumulate": (256, 128, 256, 2, 0, 12, 1168),
    "shapes=900x48x999 dtype=int8": (512, 64, 416, 1, 0, 2, 4),
    "shapes=16x640x999 op=dequant_token out_dtype=bf16": (16, 32, 5120, 4, 0, 20, 9376),
    "shapes=5000x9000x900000 soc=910B4": (256, 128, 256, 7, 1, 20, 32),
    "m=600 n=9000 k=8388608 l2_size=0x100000": (128, 32, 512, 10, 1, 20, 32),
}


@pytest.mark.parametrize(("keys", "expected"), UPSTREAM.items())
def test_one_shape_gets_upstreams_tiling(tilesweep, keys, expected):
    fields = printed(tilesweep, keys)
    names = ("m0", "n0", "k0", "swizzlCount", "swizzlDirect", "blockDim", "tilingKey")
    assert tuple(int(fields[name]) for name in names) == expected
    packed = b"".join(int(x).to_bytes(4, "little") for x in list(fields.values())[:-1])
    assert fields["packed_hex"] == packed.hex()


@given(
    sizes=st.tuples(*[st.integers(1, 100_000)] * 3),
    mm_type=st.sampled_from(MatmulType),
    flags=st.tuples(*[st.booleans()] * 3),
    cores=st.integers(1, 48),
)
def test_the_choice_fits_the_chip(sizes, mm_type, flags, cores):
    given = dict(zip(("m", "n", "k", "trans_a", "trans_b", "is_int8"), sizes + flags, strict=True))
    info = MatmulInfo(**given, mm_type=mm_type, in_dtype_bytes=2 - given["is_int8"])
    m0, n0, k0, count, _, blocks = heuristic(info, cores, L2_BYTES)
    assert m0 % 16 == n0 % 16 == k0 % 16 == 0
    assert 0 < m0 * n0 * 4 <= 128 << 10
    assert 0 < (m0 + n0) * k0 * info.in_dtype_bytes <= 256 << 10
    assert 1 <= count <= blocks <= cores


def test_any_choice_fills_the_struct():
    fields = members(MatmulInfo(batch=2, m=33, k=100, n=64), TilingChoice(16, 64, 48, 5, 1, 20))
    loops = [fields[name] for name in ("mLoop", "kLoop", "nLoop", "coreLoop", "blockDim")]
    assert loops == [3, 3, 1, 6, 6]
    assert (fields["swizzlCount"], fields["tilingKey"]) == (5, 0b100000)


def test_a_table_keeps_its_text_and_takes_defaults_from_the_keys(tilesweep):
    table = 'Note,M,N,K,batch_size,transB,soc\n"007, =x",16,4096,512,3,TRUE,910B2\n,1,4096,512,,,\n'
    (first, second), said = extended(tilesweep, table, "dtype=bf16", "op=einsum", "arch=a2")
    assert first["Note"] == "007, =x"
    same = "dtype=bf16 op=einsum shapes="
    expected = printed(tilesweep, f"{same}3x16x4096x512 layout=rc core_num=24")
    assert first["packed_hex"] == expected["packed_hex"]
    assert second["packed_hex"] == printed(tilesweep, f"{same}1x4096x512")["packed_hex"]
    assert "Ascend910B2, Ascend910B3" in said
    assert "not read: 'note'" in said


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("", "Give one table"),
        ("shapes=1x2x3 m=4", "Give one table"),
        ("shapes=1x2x3 --out o.csv", "go together"),
        ("m=1 n=2", "no k"),
        ("shapes=1x2x3 tran_b=1", "Did you mean 'trans_b'"),
        ("shapes=1x2x3 core_num=0", "core_num is '0'"),
        ("shapes=1x2x3 l2_size=4294967296", "l2_size"),
        ("shapes=1x2x3 dtype=fp32", "dtype is 'fp32'"),
        ("shapes=1x2x3 mm_type=5", "einsum"),
        ("shapes=1x2x3 in_dtype_bytes=3", "1, 2 or 4"),
        ("shapes=1x2x3 op=dequant dtype=bf16", "takes dtype=int8"),
        ("shapes=1x2x3 arch=950", "unconfirmed"),
        ("shapes=1x2x3 soc=910Z", "Unknown soc"),
        ("shapes=65536x65536x65536x16", "overflows coreLoop"),
        ("m=1 n=1 k=4294967295", "k is 4294967295, and rounding"),
        ("m=4294967295 n=1 k=1", "m is 4294967295, and rounding"),
    ],
)
def test_bad_keys_are_named(tilesweep, keys, cause):
    status, text = tilesweep("tiling", "pp_matmul", *keys.split())
    assert status == 1
    assert cause in text


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("m,n,k\n1,2,3\n0,2,3\n", "line 3: m is '0'"),
        ("m,n,k,trans_a\n1,2,3,2\n", "line 2: trans_a is '2'"),
        ("m,n,k,batch,batch_size\n1,2,3,4,5\n", "both give batch"),
        ("m,n,k\n", "no rows"),
        ("m,n\n1,2\n", "m, n and k"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_written(tilesweep, table, cause):
    Path("in.csv").write_text(table)
    status, text = tilesweep("tiling", "pp_matmul", "in.csv", "--out", "out.csv")
    assert status == 1
    assert cause in text
    assert not Path("out.csv").exists()


def test_the_command_gives_the_baseline_of_the_family_for_each_of_its_kinds(tilesweep):
    family, chip = all_families()["pp_matmul"], find_chip("a3")
    kinds = [",".join(kind.keys.values()) for kind in family.kinds]
    table = "".join(f"{kind},3,40,700,900\n" for kind in kinds)
    rows, _ = extended(tilesweep, f"op,dtype,out_dtype,layout,batch,m,n,k\n{table}", "arch=a3")
    for kind, row in zip(family.kinds, rows, strict=True):
        problem = Problem(kind, Shape(3, 40, 700, 900))
        values = family.arguments(family.heuristic(problem, chip), problem, chip)
        assert row["packed_hex"] == pack(values).hex(), kind
