"""`tilesweep tiling pp_matmul`: computes the heuristic's struct for a table or some shapes."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from tilesweep.calibration.sheet import read_sheet
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.cli.tiling.inputs import TilingInputs, sentence, spellings
from tilesweep.core.config.arguments import files_and_keys
from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op, Shape
from tilesweep.core.settings import parse_settings
from tilesweep.core.wording import counted
from tilesweep.families.ascendc.structs import pp_matmul
from tilesweep.families.ascendc.structs.pp_matmul import (
    MAX_CORES,
    TYPE_OF_OP,
    UINT32_MAX,
    Format,
    MatmulInfo,
    MatmulType,
    TensorType,
)
from tilesweep.workloads.files.cells import quoted
from tilesweep.workloads.files.columns import column_of
from tilesweep.workloads.files.grid import listed
from tilesweep.workloads.shapes import parse_shape

E = TypeVar("E", bound=IntEnum)

_MEMBERS = [field.rpartition(".")[2] for field in pp_matmul.FIELDS]
_KNOWN = spellings(
    [field.name for field in dataclasses.fields(MatmulInfo)],
    batch="b batch_size batch_count",
    bias="bias_flag",
    trans_a="transpose_a",
    trans_b="transpose_b",
    dtype_c="out_dtype output_dtype",
    core_num="core_num cores",
    l2_size="l2_size l2_bytes",
) | spellings(("op", "dtype", "layout", "arch", "soc"))
_TYPES = {
    **dict.fromkeys(("0", "fp16", "float16", "half"), TensorType.FP16),
    **dict.fromkeys(("1", "bf16", "bfloat16"), TensorType.BF16),
}
_UPSTREAM_NAMES = {"accum_atomic": 2, "with_bias": 3}


def compute_tilings(arguments: Sequence[str], out: Path | None) -> None:
    tables, keys = files_and_keys(arguments)
    shapes = _shapes(keys)
    inputs = TilingInputs.of_keys("pp_matmul", {k: keys[k] for k in keys if k != "shapes"}, _KNOWN)
    has_sizes = any(axis in inputs for axis in "mnk")
    if len(tables) + bool(shapes) + has_sizes != 1 or (shapes and "batch" in inputs):
        raise UserError("Give one table, or shapes=BxMxNxK, or batch, m, n and k.")
    if bool(tables) != bool(out):
        raise UserError(
            "A table and --out go together, as in IN.csv --out OUT.csv. "
            "For one shape, write shapes=BxMxNxK."
        )
    if out:
        _extend_table(tables[0], out, inputs)
        return
    sizes = [
        TilingInputs({axis: str(size) for axis, size in vars(each).items()}) for each in shapes
    ]
    try:
        print("\n\n".join("\n".join(_describe(inputs | each)) for each in sizes or [inputs]))
    except ValueError as error:
        raise UserError(sentence(error)) from None


def _shapes(keys: Mapping[str, Any]) -> list[Shape]:
    given = parse_settings({"shapes": keys["shapes"]}).shapes if "shapes" in keys else None
    return [parse_shape(text) for text in given or ()]


def _extend_table(table: Path, out: Path, defaults: TilingInputs) -> None:
    if out.is_dir() or out.suffix.lower() in (".parquet", ".xlsx", ".json"):
        raise UserError(f"Bad --out {out}: name a CSV file, such as tilings.csv.")
    check_not_in_sweep(out)
    sheet = read_sheet(table)
    tilings, chips = {}, set()
    for line, record in sheet.records():
        try:
            inputs = defaults | TilingInputs.of(record, _KNOWN)
            tilings[line] = _tiling(inputs)
            if not ("core_num" in inputs and "l2_size" in inputs):
                chips.add(inputs.chip().name)
        except (ValueError, UserError) as error:
            raise UserError(f"{table}, line {line}: {sentence(error)}") from None
    if not tilings:
        raise UserError(f"{table} has no rows.")
    for index, member in enumerate(_MEMBERS):
        column = {line: str(values[index]) for line, values in tilings.items()}
        sheet = sheet.with_column(f"out_{member}", column)
    packed = {line: pp_matmul.pack(values).hex() for line, values in tilings.items()}
    sheet.with_column("packed_hex", packed).write(out)
    print(f"Wrote {out}, with {counted(len(tilings), 'tiling')}.")
    names = (x for x in sheet.columns if x and not x.startswith(("out_", "packed_hex")))
    if unread := [quoted(name) for name in names if not column_of(name, _KNOWN)]:
        print(f"Kept, and not read: {listed(unread)}.")
    if chips:
        print(f"A missing core_num or l2_size is that of {', '.join(sorted(chips))}.")


def _describe(inputs: TilingInputs) -> Iterator[str]:
    info, values, (cores, l2_bytes) = _info(inputs), _tiling(inputs), _hardware(inputs)
    dtype = "int8" if info.is_int8 else info.dtype_a.name.lower()
    shape = Shape(info.batch, info.m, info.n, info.k)
    yield f"{info.mm_type.name.lower()} {shape} {dtype}, {cores} cores, {l2_bytes} bytes of L2"
    for member, value in zip(_MEMBERS, values, strict=True):
        yield f"  {member:<14}{value}" + (f" (0b{value:b})" if member == "tilingKey" else "")
    yield f"  {'packed_hex':<14}{pp_matmul.pack(values).hex()}"


def _tiling(inputs: TilingInputs) -> tuple[int, ...]:
    info = _info(inputs)
    return pp_matmul.fill(info, pp_matmul.heuristic(info, *_hardware(inputs)))


def _hardware(inputs: TilingInputs) -> tuple[int, int]:
    chip = inputs.chip()
    if chip.arch == "950":
        raise ValueError("pp_matmul is for A2 and A3. What it does on a 950 is unconfirmed")
    return (
        inputs.whole("core_num", 1, MAX_CORES, chip.cube_cores),
        inputs.whole("l2_size", 0, UINT32_MAX, chip.l2_bytes),
    )


def _info(inputs: TilingInputs) -> MatmulInfo:
    """Build the heuristic's input. `op`, `dtype` and `layout` give its members' defaults."""
    op = inputs.choice("op", {str(each): each for each in TYPE_OF_OP}, Op.GEMM)
    usual_type, usual_mode = TYPE_OF_OP[op]
    mm_type = _member(inputs, "mm_type", usual_type, _UPSTREAM_NAMES)
    usual_dtype = None if mm_type is MatmulType.DEQUANT else TensorType.FP16
    dtype = inputs.choice("dtype", _TYPES | {"int8": None}, usual_dtype)
    if op.dequantises and dtype is not None:
        raise ValueError(f"op={op} takes dtype=int8, and gives out_dtype=fp16 or bf16")
    is_int8 = inputs.flag("is_int8", dtype is None)
    dtype_a = inputs.choice("dtype_a", _TYPES, dtype or TensorType.FP16)
    # Upstream's enum has no fp32, so the sum counts as of the inputs' type, as in the family.
    sums = {"fp32": dtype_a} if mm_type is MatmulType.ACCUMULATE else {}
    layout = inputs.layout(op.usual_layout)
    return MatmulInfo(
        batch=inputs.whole("batch", 1, UINT32_MAX, 1),
        m=inputs.whole("m", 1, UINT32_MAX),
        k=inputs.whole("k", 1, UINT32_MAX),
        n=inputs.whole("n", 1, UINT32_MAX),
        dtype_a=dtype_a,
        dtype_b=inputs.choice("dtype_b", _TYPES, dtype_a),
        dtype_c=inputs.choice("dtype_c", _TYPES | sums, dtype_a),
        format_a=_member(inputs, "format_a", Format.ND),
        format_b=_member(inputs, "format_b", Format(layout.b_nz)),
        format_c=_member(inputs, "format_c", Format.ND),
        mm_type=mm_type,
        trans_a=inputs.flag("trans_a", not layout.a_row_major),
        trans_b=inputs.flag("trans_b", layout.b_transposed),
        bias=inputs.flag("bias", op.has_bias or mm_type is MatmulType.BIAS),
        is_int8=is_int8,
        in_dtype_bytes=inputs.whole("in_dtype_bytes", 1, 4, 1 if is_int8 else 2),
        quant_mode=_member(inputs, "quant_mode", usual_mode),
    )


def _member(
    inputs: TilingInputs, name: str, default: E, more: Mapping[str, int] | None = None
) -> E:
    """Read an enum's number or name."""
    members = type(default)
    choices = {text: int(x) for x in members for text in (str(int(x)), x.name.lower())}
    return members(inputs.choice(name, choices | dict(more or {}), int(default)))
