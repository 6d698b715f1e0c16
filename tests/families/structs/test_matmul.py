"""TCubeTiling's rules, and `tilesweep tiling matmul`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from tilesweep.core.problem import DType, Layout
from tilesweep.families.ascendc.structs import cube
from tilesweep.families.ascendc.structs.cube_modes import MODE_RULES
from tilesweep.families.ascendc.structs.cube_rules import RANGES, RULES
from tilesweep.hardware.chip import find_chip

# The reference's advice, which fills L0B and L0C exactly.
LEGAL = {"usedCoreNum": 4, "M": 512, "N": 1024, "Ka": 512, "Kb": 512}
LEGAL |= {"singleCoreM": 256, "singleCoreN": 512, "singleCoreK": 512}
LEGAL |= {"baseM": 128, "baseN": 256, "baseK": 64, "dbL0A": 2, "dbL0B": 2, "dbL0C": 1}
LEGAL |= {"stepM": 1, "stepN": 1, "stepKa": 4, "stepKb": 4, "depthA1": 8, "depthB1": 8}
HEX = cube.pack(cube.fill(LEGAL)).hex()

MX = "arch=950 dtype=mxfp8 template=mdl mxTypePara=0x01010101"
SMALL = "baseM=64 baseN=64"
INTRA = f"intra_block=true {SMALL} K=256 singleCoreK=256"
SHARED = "template=ibshare ibshare=a stepKa=8 depthA1=16"
LONG = "K=65536 singleCoreK=65536"
VECTOR = "format_a=vector M=1 singleCoreM=1 usedCoreNum=2"
FULL_L1 = "stepKa=8 depthA1=16"

BREAKS = {
    "baseM=0 dbL0C=3": "baseM_range dbL0C_range",
    "isBias=2 iterateOrder=-1 stepKa=0": "isBias_range iterateOrder_range stepKa_range",
    "shareL1Size=-1": "shareL1Size_range",
    "M=2816 usedCoreNum=22": "cores",
    "M=2816 usedCoreNum=22 soc=910B2": "",
    "M=2816 usedCoreNum=22 mixed=true": "",
    "M=513": "core_blocks",
    "M=500": "",
    "M=250 usedCoreNum=2": "single_core_m",
    "M=250 usedCoreNum=2 tail=250x-1x-1": "",
    "M=250 usedCoreNum=2 tail=251x-1x-1": "single_core_m",
    "N=500 usedCoreNum=2 tail=250x-1x-1": "single_core_n",
    "singleCoreK=513": "single_core_k",
    "singleCoreK=256": "whole_k",
    "singleCoreK=500 Ka=640": "",
    "singleCoreK=256 split_k=true": "split_k_blocks",
    "singleCoreK=256 split_k=true usedCoreNum=8 isBias=1": "split_k_bias",
    "baseM=120 baseN=250": "base_m_aligned base_n_aligned",
    "dtype=fp32 baseK=24": "base_k_aligned",
    "dtype=fp32 baseK=24 layout=rc": "",
    "dtype=int8 baseK=48": "",
    "dtype=int8 baseK=48 trans_b=1": "base_k_aligned",
    "baseM=272 baseN=64": "l0a",
    "baseM=272 baseN=64 dbL0A=1": "",
    "baseM=64 baseN=272": "l0b",
    "dbL0C=2": "l0c",
    "dbL0C=2 arch=950": "",
    "isBias=1": "",
    "isBias=1 baseM=64 baseN=272 baseK=32 bias_dtype=fp16": "bias_table",
    "isBias=1 baseM=64 baseN=272 baseK=32 arch=950": "",
    "depthA1=12 depthB1=6": "depth_a1 depth_b1",
    FULL_L1: "",
    f"{FULL_L1} isBias=1": "l1",
    "dtype=int8 baseM=112 stepKa=27 depthA1=54": "",
    "dtype=int8 baseM=112 stepKa=27 depthA1=54 trans_a=1": "l1",
    "format_a=nz M=500": "nz_a_original",
    "format_a=nz singleCoreM=260": "nz_a_single_core",
    "layout=rz N=1000 singleCoreN=500": "nz_b_original nz_b_single_core",
    "layout=rs N=1008 dtype=int8": "",
    "layout=rz N=1008 dtype=int8": "nz_b_original",
    LONG: "long_rows_ka",
    f"{LONG} layout=cc": "long_rows_kb",
    f"{LONG} layout=cr": "",
    f"{LONG} intrinsics_check=true": "",
    f"{LONG} arch=950": "",
    "shapes=65536x65536x512 singleCoreM=32768 singleCoreN=32768 layout=cr": (
        "long_rows_m long_rows_n"
    ),
    "stepM=2 stepN=2": "",
    "stepM=2 stepN=2 template=mdl": "mdl_step_m mdl_step_n",
    "stepM=2 stepKa=8 depthA1=16 template=mdl": "",
    "stepKa=3 depthA1=3 stepKb=1 depthB1=1 template=mdl": "mdl_k_loads",
    "stepKa=3 depthA1=3 stepKb=5 depthB1=5 baseK=32 template=mdl K=320 singleCoreK=320": (
        "mdl_k_steps"
    ),
    "shareMode=1": "share_l0c",
    "shareMode=1 baseM=256 baseN=256 baseK=128 dbL0A=1 dbL0B=1 arch=950 stepKa=1 stepKb=1 "
    "depthA1=1 depthB1=1": "share_l0a share_l0b share_l0c",
    "dtype=fp8": "dtype",
    "dtype=int4 arch=950": "dtype",
    "isBias=1 dtype=int8 bias_dtype=fp32": "bias_dtype",
    "isBias=1 bias_dtype=bf16": "bias_dtype",
    "isBias=1 bias_dtype=bf16 arch=950": "",
    "dtype=int4 K=511 singleCoreK=511 trans_b=1": "even_a_k even_b_k",
    "dtype=int4 M=511 N=1023 trans_a=1": "even_a_m even_b_n int4_transposed",
    VECTOR: "",
    "format_a=vector trans_a=1": "vector_m vector_transposed",
    "template=basic_block config_base=128x256x64": "",
    "template=basic_block config_base=128x256x32 dtype=int8": "config_base_k basic_block_dtype",
    "template=basic_block singleCoreM=272 singleCoreN=528": "basic_block_m basic_block_n",
    "template=basic_block M=500 N=1000": "basic_block_edge_m basic_block_edge_n",
    "template=basic_block tail=128x100x-1": "basic_block_n",
    f"template=basic_block {VECTOR}": "",
    "template=special_basic_block config_single_core=272x512x512": "basic_block_m",
    "template=special_basic_block config_single_core=272x512x0": "",
    SHARED: "",
    "template=ibshare ibshare=b": "ibshare_b",
    "template=ibshare ibshare=ab mixed=false": "ibshare_operand ibshare_a ibshare_b mixed",
    f"{SHARED} tail=-1x528x-1": "ibshare_tail",
    "tail=-1x528x-1": "",
    "tail=0x-2x-1": "tail",
    "org_shape=512x0x512": "org_shape",
    "org_shape=512x1024x640x512x2048": "",
    "org_shape=512x1024x256x512": "single_core_k",
    "org_shape=512x1024x256x512 tail=-1x-1x256": "",
    "org_shape=512x1024x512x512x500": "org_kc",
    INTRA: "",
    f"{INTRA} template=mdl": "intra_block_template",
    f"{INTRA} baseN=80": "intra_block_l0b",
    f"{INTRA} second_org_shape=512x1024x512 second_tail=-1x-1x320": "intra_block_l0b",
    f"{INTRA} second_org_shape=512x1024x256x70000": "",
    f"{INTRA} second_org_shape=512x1024x256x70000 second_trans_b=1": "long_rows_kb",
    MX: "",
    f"{MX} arch=a2": "dtype",
    f"{MX} template=basic_block": "mx_template",
    f"{MX} baseK=96": "mx_base_k",
    f"{MX} K=480 singleCoreK=480 position_a=tscm": "mx_even_scales",
    f"{MX} mxTypePara=0": "mx_factor_ka mx_factor_kb mx_factor_m mx_factor_n",
    f"{MX} mxTypePara=0 template=norm": "",
    f"{MX} mxTypePara=0x02020202": "",
    f"{MX} mxTypePara=0x01010103": "mx_factor_ka",
    f"{MX} mxTypePara=0x01020201": "mx_whole_ka",
    f"{MX} mxTypePara=0x02010102": "mx_whole_kb",
    f"{MX} baseK=128 stepKa=8 depthA1=16": "mx_l1",
    f"{MX} format_a=nz trans_scale_a=1": "mx_scale_a",
    f"{MX} format_b=nz trans_scale_b=0": "mx_scale_b",
    f"{MX} format_b=nz trans_scale_b=0 format_scale_b=nd": "",
    f"{MX} dtype=mxfp4 N=1023": "even_b_n",
}


@pytest.fixture
def check(tilesweep):
    return lambda *words: tilesweep("tiling", "matmul", *" ".join(words).split())


@pytest.mark.parametrize(("changes", "rules"), BREAKS.items())
def test_exactly_the_broken_rules_are_named(check, changes, rules):
    status, text = check(HEX, changes)
    assert set(re.findall(r"^Illegal +\[(\w+)]", text, re.MULTILINE)) == set(rules.split()), text
    assert status == bool(rules)


def test_each_rule_has_a_tiling_that_breaks_it():
    broken = {name for names in BREAKS.values() for name in names.split()}
    assert {r.name for r in (*RULES, *MODE_RULES) if not r.name.endswith("_range")} <= broken


def test_a_fault_comes_with_its_numbers(check):
    assert "baseM=128, baseN=256, dbL0C=2: 262144 bytes of 131072." in check(HEX, "dbL0C=2")[1]
    assert "In sub-block 1: " in check(HEX, INTRA, "second_tail=-1x-1x320")[1]


@pytest.mark.parametrize("layout", [Layout.RR, Layout.CS])
def test_rules_judge_arrays_as_they_do_integers_and_read_only_their_fields(layout):
    usage, chip = cube.MatmulUsage.of(DType.INT8, layout, cube.Template.MDL), find_chip("a2")
    random = np.random.default_rng(0)
    factors = {name: random.choice([0.5, 0.9, 1, 1, 2, 200], 100) for name in LEGAL}
    arrays = {name: np.ceil(LEGAL[name] * factors[name]).astype(np.int64) for name in LEGAL}
    arrays |= {name: random.integers(0, 3, 100) for name in ("isBias", "iterateOrder")}
    for rule in (*RANGES, *RULES):
        tilings = [{name: int(arrays[name][i]) for name in rule.fields} for i in range(100)]
        together = rule.holds({name: arrays[name] for name in rule.fields}, usage, chip)
        assert together.tolist() == [rule.holds(each, usage, chip) for each in tilings]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("BatchNum=4", "rules of batches"),
        ("ALayoutInfoS=4", "rules of batches"),
        ("shareMode=2", "only what 0 and 1 do"),
        ("position_b=vecout", "not in global memory"),
        (f"{FULL_L1} ibshare=a", "shared operand is unconfirmed"),
        (f"{MX} mxTypePara=0x01010181", "bit 7"),
        (f"{INTRA} second_tail=128x-1x-1", "differ in M or N"),
    ],
)
def test_what_is_unconfirmed_is_refused(check, changes, cause):
    status, text = check(HEX, changes)
    assert status == 2
    assert cause in text
    assert "Legal" not in text


@pytest.mark.parametrize(
    ("changes", "caution"),
    [
        (INTRA, "no chip supports it"),
        (f"{MX} K=480 singleCoreK=480", "with zeros to 16"),
        (f"template=basic_block {VECTOR}", "its reference doesn't"),
    ],
)
def test_a_legal_tiling_may_get_a_caution(check, changes, caution):
    status, text = check(HEX, changes)
    assert status == 0
    assert caution in text


def test_part_of_a_tiling_can_be_illegal_but_never_legal(check):
    status, text = check("baseM=128 baseN=256 dbL0C=1")
    assert status == 2
    assert "It lacks usedCoreNum" in text
    assert check("base_m=128 base_n=256 db_l0c=2")[0] == 1


def as_csv(tiling, delimiter=","):
    return f"{delimiter.join(tiling)}\r\n{delimiter.join(map(str, tiling.values()))}\r\n"


def packed(tiling):
    return cube.pack(cube.fill(tiling))


FILES = {
    "t.json": lambda t: json.dumps(t).encode(),
    "t.yaml": lambda t: yaml.dump([LEGAL, t]).encode(),
    "t.csv": lambda t: as_csv(t).encode("utf-8-sig"),
    "t.txt": lambda t: as_csv(t, "\t").encode("utf-16"),
    "hex.csv": lambda t: as_csv({"name": "q", "packed_hex": packed(t).hex()}).encode(),
    "t.hex": lambda t: packed(t).hex("\n", 16).encode(),
    "t.bin": packed,
    "export.json": lambda t: json.dumps(
        {"soc": "Ascend910B3", "tilings": [{"m": 1, "packed_hex": HEX, "fields": t}]}
    ).encode(),
}


def test_an_export_is_judged_for_the_kernel_that_it_was_tuned_on(check):
    long_rows = LEGAL | dict.fromkeys(("Ka", "Kb", "singleCoreK"), 70000)
    exported = {"family": "matmul_api", "tilings": [{"fields": long_rows}]}
    Path("export.json").write_text(json.dumps(exported))
    status, text = check("export.json")
    assert (status, "template mdl" in text) == (0, True)
    assert check("export.json", "intrinsics_check=false")[0] == 1


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_is_read_and_keys_win_over_it(check, name):
    Path(name).write_bytes(FILES[name](LEGAL | {"dbL0C": 2}))
    status, text = check(name)
    assert (status, text.count("Illegal"), "[l0c]" in text) == (1, 1, True)
    assert check(name, "dbL0C=1")[0] == 0
    assert check(name, "arch=950")[0] == 0


def test_a_files_unknown_names_are_pointed_out(check):
    Path("t.json").write_text(json.dumps(LEGAL | {"tran_a": True}))
    assert "Ignored in t.json: 'tran_a'" in check("t.json")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "Give one file"),
        (f"{HEX} {HEX}", "Give one file"),
        ("absent.json", "Can't read absent.json"),
        (HEX[:-8], "has 200 bytes, but this has 196"),
        (HEX[:-1], "two hex digits"),
        ("baseMM=1", "Did you mean 'baseM'"),
        ("baseM=1.5", "baseM is '1.5'"),
        ("baseM=2147483648", "to 2147483647"),
        ("baseM=16 base_m=32", "both give baseM"),
        ("dtype=fp64", "mxfp8"),
        ("template=special_mdl", "special_basic_block"),
        ("template=ibshare", "needs ibshare=a"),
        ("dtype=bf16", "No field of TCubeTiling"),
        ("baseM=16 tail=1x2", "Write MxNxK"),
        ("second_tail=1x2x3", "needs intra_block=true"),
        ("trans_scale_a=1", "needs dtype=mxfp8"),
        ("shapes=2x16x16x16", "batches"),
        ("arch=a2 soc=910_9382", "Set arch=a3"),
    ],
)
def test_bad_input_is_named(check, words, cause):
    status, text = check(words)
    assert status == 2
    assert cause in text
