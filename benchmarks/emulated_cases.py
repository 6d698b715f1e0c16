"""The problems and spaces that emulated.py records, as configs of sweeps.

Each problem has 1,100 to 3,000 kernels, with every default tile among them. Problems share spaces,
since compiling costs more than timing. Large problems leave out the smallest tiles, which issue
the most instructions.
"""

from typing import Any

Config = dict[str, Any]


def _space(m: list[int], n: list[int], l0_k: list[int], *, element_bytes: int = 2) -> Config:
    """`l0_k` is for 16-bit elements, and is scaled to keep its bytes."""
    depths = {"l1_k": [128, 256, 512], "l0_k": l0_k}
    scaled = {axis: [2 * k // element_bytes for k in each] for axis, each in depths.items()}
    return {"l1_m": m, "l1_n": n, **scaled, "swizzle_offset": [1, 3], "swizzle_direction": [0, 1]}


def _sweep(families: str, storage: str, space: Config, shapes: str, **others: object) -> Config:
    dtype, layout = storage.split()
    config = {"families": families, "dtype": dtype, "layout": layout, "space": space}
    return config | {"shapes": shapes} | others


_LARGE_SIDES = [64, 96, 128, 192, 256]
_SIDES = [32, 48, *_LARGE_SIDES]
_INT8_SIDES = [32, 64, 96, 128, 160, 192, 256]
_HALF_M, _HALF_N = [16, 32, 64, 96, 128, 256], [48, *_LARGE_SIDES]

# For four families, for two, and for one.
_QUARTER = _space(_LARGE_SIDES, _LARGE_SIDES, [64, 128])
_HALF = _space(_HALF_M, _HALF_N, [64, 128])
_HALF_FP32 = _space(_HALF_M, _HALF_N, [64, 128], element_bytes=4)
_WHOLE = _space(_SIDES, _SIDES, [32, 64, 128])
_WHOLE_GROUPED = _space([16, *_SIDES], _SIDES, [32, 64, 128])
_WHOLE_INT8 = _space(_INT8_SIDES, sorted([*_INT8_SIDES, 224]), [32, 64, 128], element_bytes=1)
_WHOLE_SKINNY = _space([16, 32, 48, 64, 96, 128], [32, 48, 160, *_LARGE_SIDES], [32, 64, 128])
_WHOLE_LARGE = _QUARTER | {"swizzle_offset": [1, 2, 3, 4, 6, 8, 12]}

_GEMMS = "00_basic_matmul,06_optimized_matmul_*,09_splitk_matmul,37_streamk_matmul"
_BASIC = "00_basic_matmul,ascendc_matmul"
_OURS = "ascendc_matmul"

WITH_CATLASS = (
    _sweep(_GEMMS, "fp16 rr", _QUARTER, "1536x1536x1536,256x512x1024,256x256x8192"),
    _sweep(_GEMMS, "fp16 rr", _QUARTER, "900x1000x600,512x768x1000,640x500x1024"),
    _sweep(_GEMMS, "fp16 rr", _QUARTER, "1024x1536x512", soc="910B4"),
    _sweep(_BASIC, "bf16 rc", _HALF, "16x4096x4096,1x2048x2048,48x3072x1024,64x64x64"),
    _sweep(_BASIC, "bf16 rc", _HALF, "32x1536x4096", soc="910B4"),
    _sweep(f"01_batched_matmul,{_OURS}", "fp16 rr", _HALF, "8x128x128x512,32x64x200x96,96x80x160"),
    _sweep("00_basic_matmul,09_splitk_matmul", "fp32 cr", _HALF_FP32, "384x512x512,130x250x2000"),
    _sweep(
        f"43_ascend950_basic_matmul,{_OURS}",
        "fp16 rc",
        _HALF,
        "1024x1280x768,16x4096x2048,777x555x999",
        arch="950",
    ),
    _sweep("02_grouped_matmul_slice_m", "fp16 rc", _WHOLE_GROUPED, "512x512x768"),
    _sweep("08_grouped_matmul", "fp16 cr", _WHOLE_GROUPED, "256x384x2048", groups=4),
    _sweep("12_quant_matmul", "int8 rc", _WHOLE_INT8, "512x1024x1024,32x2048x4096"),
    _sweep("27_matmul_gelu", "fp16 rr", _WHOLE, "512x768x512"),
    _sweep("21_basic_matmul_preload_zN", "bf16 rz", _WHOLE, "64x2048x2048"),
)

WITHOUT_CATLASS = (
    _sweep(_OURS, "fp16 rr", _WHOLE_LARGE, "1536x1536x1536,1024x1536x512"),
    _sweep(_OURS, "fp16 rr", _WHOLE, "256x512x1024,256x256x8192,900x1000x200,96x80x160"),
    _sweep(_OURS, "fp16 rr", _WHOLE, "8x128x128x512,32x64x200x96"),
    _sweep(_OURS, "fp16 rr", _WHOLE, "512x768x1000,4x256x256x256", soc="910B4"),
    _sweep(_OURS, "bf16 rc", _WHOLE_SKINNY, "16x4096x4096,1x2048x2048,48x3072x1024,64x64x64"),
    _sweep(_OURS, "bf16 rc", _WHOLE_SKINNY, "32x1536x4096", soc="910B4"),
    _sweep(_OURS, "fp16 cr", _WHOLE, "384x512x512,130x250x2000,2048x64x512"),
    _sweep(_OURS, "fp16 rc", _WHOLE, "1024x1280x512,16x4096x2048,777x555x333", arch="950"),
)
