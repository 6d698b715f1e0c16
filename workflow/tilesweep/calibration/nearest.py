"""Matches other people's names for chips, kernels, types and layouts with ours."""

import functools
import re

from tilesweep.core.problem import DType
from tilesweep.hardware.chip import Chip, chip_names, find_chip

# The first pattern that matches wins.
_SERIES = {
    r"(?<!gfx)(?<!\d)950(?!\d)|910.?95|\ba5\b": "950",
    r"910.?b|(?<!nvidia )(?<!\d)a2\b": "a2",
    r"(910.?|^)93|910.?c|a3\b": "a3",
}
_DTYPES = {
    r"bf16|bfloat16": DType.BF16,
    r"fp16|f16|float16|half": DType.FP16,
    r"int32|i32": DType.INT32,
    r"fp32|f32|float(32)?": DType.FP32,
    r"int8|i8|s8": DType.INT8,
}
_DTYPES_OF_WIDTH = {r"[ht]f32": DType.FP32, r".*(fp|float|int|hif)8(\D.*)?": DType.INT8}
_LAYOUTS = {
    r"r|(padding.?)?row(.?major)?|nd": "r",
    r"c|(padding.?)?col(umn)?(.?major)?": "c",
    r"[zs]|zn|(fractal.)?nz": "z",
}

PLAIN = "plain"
"""Stands for the basic matmul of a chip, or the batched one."""
MATMUL_V3 = r"mat_?mul_?v3"
# Where there are two, the kernel picks a strategy for each shape.
_FAMILIES = {
    r"group.*slice.?k": ("08_grouped_matmul",),
    r"(group|gmm).*swiglu": ("ascendc_grouped_swiglu",),
    r"(group|gmm).*(quant|w8a8)": ("10_grouped_matmul_slice_m_per_token_dequant",),
    r"grouped.*slice.?m|gmm|moe|groupedmatmul": ("02_grouped_matmul_slice_m",),
    r"group": ("08_grouped_matmul",),
    r"w8a16|weight.?quant": ("30_w8a16_matmul",),
    r"w4a8": ("32_w4a8_matmul",),
    r"(quant|w8a8).*(split|stream).?k": ("52_quant_multi_core_splitk",),
    r"(quant|w8a8).*full.?load": ("44_quant_matmul_full_loadA",),
    r"quant|w8a8": ("12_quant_matmul",),
    r"gelu|silu|swish|activation": ("27_matmul_gelu",),
    r"single.?core": ("34_single_core_splitk_matmul",),
    r"full.?load": ("25_matmul_full_loadA",),
    r"stream.?k": ("37_streamk_matmul",),
    r"split.?k": ("09_splitk_matmul",),
    r"batch": (PLAIN,),
    rf"{MATMUL_V3}|aswt": (PLAIN, "37_streamk_matmul"),
    r"optimized|padding": ("06_optimized_matmul_",),
    r"preload|_zn": ("21_basic_matmul_preload_zN",),
}


@functools.cache
def nearest_chip(text: str) -> tuple[Chip, bool]:
    """Return a chip, and whether `text` names just that one and not a series."""
    plain = text.lower()
    arch = next((arch for pattern, arch in _SERIES.items() if re.search(pattern, plain)), None)
    if arch is None:
        raise LookupError(f"the chip {text!r:.80} is not an A2, A3 or 950")
    names = chip_names(arch)
    # Before its launch the 950 was called 910_95.
    model = re.search(r"(?:910.?|950[a-z]{2}.?|^)(b\dc?(?:[-_]1)?|9\w{3}x?)\b", plain)
    for name in names:
        if model and name.lower().endswith(model[1].replace("_", "-")):
            return find_chip(arch, name), True
    chips = [find_chip(arch), *(find_chip(arch, name) for name in names)]
    if "950dt" in plain:
        chips = [chip for chip in chips if "950DT" in chip.name and chip.cube_cores >= 32]
    if cores := re.search(r"(\d{1,3})[ -]*(?:cube |ai ?)?core", plain):
        chips = [chip for chip in chips if chip.cube_cores == int(cores[1])] or chips
    return chips[0], False


@functools.cache
def nearest_families(text: str) -> tuple[str, ...]:
    """Return the prefixes of the families that are most like the kernel that `text` names."""
    matches = (names for pattern, names in _FAMILIES.items() if re.search(pattern, text.lower()))
    return next(matches, (PLAIN,))


@functools.cache
def nearest_dtype(text: str) -> tuple[DType, bool]:
    """Return a type, and whether it is the one that `text` names and not only one as wide."""
    plain = re.sub(r"^(torch\.|dt_)|_t$", "", text.lower())
    for table in (_DTYPES, _DTYPES_OF_WIDTH):
        for pattern, dtype in table.items():
            if re.fullmatch(pattern, plain):
                return dtype, table is _DTYPES
    raise LookupError(f"the type {text!r:.80} is not one of {', '.join(DType)}")


@functools.cache
def layout_letter(text: str) -> str:
    for pattern, letter in _LAYOUTS.items():
        if re.fullmatch(pattern, text.lower()):
            return letter
    raise LookupError(f"the layout {text!r:.80} is not row, column or zN")
