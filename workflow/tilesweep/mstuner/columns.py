"""What msTuner calls things in its CSV and its filters."""

from tilesweep.core.problem import DType, Kind, Op

DURATION = "task_duration(us)"
COLUMNS = ("case_id", DURATION, "device_id", "operation", "description", *"mnkABC")

EMULATOR_ID = -1
"""The `device_id` of an emulated row. No card has it."""

DTYPES = ("u8", "int8", "int32", "fp16", "bf16", "fp32")
LAYOUTS = ("row", "column", "nZ", "zN", "zZ", "nN", "padding_row_major", "padding_column_major")

_LAYOUT_OF_LETTER = {"r": "row", "c": "column", "z": "zN", "s": "nZ"}
# C is what the cube cores write. With an epilogue, that is the accumulator.
_BLOCK_OUTPUT = {Op.QUANT: DType.INT32, Op.GELU: DType.FP32}


def tensors(kind: Kind) -> dict[str, str]:
    """Describe A, B and C, each as `dtype:layout`."""
    a, b = (_LAYOUT_OF_LETTER[letter] for letter in kind.layout)
    c = _BLOCK_OUTPUT.get(kind.op, kind.out_dtype)
    return {"A": f"{kind.dtype}:{a}", "B": f"{kind.dtype}:{b}", "C": f"{c}:row"}
