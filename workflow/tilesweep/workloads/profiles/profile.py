"""Reading the Ascend profiler's kernel_details.csv and op_summary*.csv."""

import re
from functools import lru_cache

from tilesweep.core.errors import UserError
from tilesweep.workloads.files.cells import Skip, duration, plain
from tilesweep.workloads.files.columns import PROFILE_COLUMNS
from tilesweep.workloads.files.grid import Grid, as_wide_as
from tilesweep.workloads.profiles.operators import calls_of
from tilesweep.workloads.profiles.tensors import tensors_of
from tilesweep.workloads.tally import GemmCall, Tally

_TENSORS = [
    f"{side}_{what}" for side in ("input", "output") for what in ("shapes", "data_types", "formats")
]
_NOT_A_MATMUL = "not a matmul"
_NO_SHAPES = "the profile has no shapes for it"
_HOW_TO_RECORD = (
    "Record it again. In torch_npu.profiler.profile, pass record_shapes=True and "
    "experimental_config=torch_npu.profiler._ExperimentalConfig("
    "profiler_level=torch_npu.profiler.ProfilerLevel.Level1). With msprof, pass --task-time=l1."
)


def read_profile(grid: Grid, tally: Tally) -> None:
    at = grid.positions(PROFILE_COLUMNS)
    tensors_at = _tensor_positions(grid, at)
    type_at, name_at, time_at = at["type"], at.get("name", at["type"]), at.get("duration")
    devices, others = set(), 0

    @lru_cache(maxsize=1 << 16)
    def calls(operator: str, *tensors: str) -> list[GemmCall] | str:
        try:
            return _calls(operator, tensors, tally)
        except Skip as reason:
            return str(reason)

    for number, cells in grid.rows:
        try:
            row = as_wide_as(grid.header, cells)
            if not _is_matmul(plain(row[type_at]) or plain(row[name_at])):
                others += any(row)
            elif isinstance(found := calls(row[type_at], *(row[i] for i in tensors_at)), str):
                tally.skip(found)
            else:
                cell = "" if time_at is None else plain(row[time_at])
                time_us = duration("the duration", cell, grid.decimal_comma)
                for call in found:
                    tally.add(call, 1, row[name_at], time_us)
                devices.add(row[at["device"]] if "device" in at else "")
        except ValueError as error:
            raise grid.error(number, error) from None
    if others:
        tally.skip(_NOT_A_MATMUL if tensors_at else _NO_SHAPES, others)
    if len(devices) > 1:
        tally.note("The calls of all devices are added up.")


def _tensor_positions(grid: Grid, at: dict[str, int]) -> list[int]:
    """Return the indices of the tensors' columns, or none for a profile without shapes."""
    if "input_shapes" not in at:
        return []
    if lacking := [column.replace("_", " ").title() for column in _TENSORS if column not in at]:
        raise grid.error(grid.start, f"the header lacks {', '.join(lacking)}. Give the whole table")
    return [at[column] for column in _TENSORS]


def check_profile(name: str, tally: Tally) -> None:
    """Raise UserError for a profile that gave no problem because it has no shapes or no matmul."""
    if tally.is_empty and _NO_SHAPES in tally.skipped:
        raise UserError(f"{name} is a profile with no shapes. {_HOW_TO_RECORD}")
    if tally.is_empty and set(tally.skipped) == {_NOT_A_MATMUL}:
        raise UserError(f"{name} is a profile with no matmul. Profile a step that runs the model.")


@lru_cache(maxsize=4096)
def _is_matmul(operator: str) -> bool:
    return bool(re.search("matmul|gemm", operator))


def _calls(operator: str, tensors: tuple[str, ...], tally: Tally) -> list[GemmCall]:
    if not tensors or not plain(tensors[0]):
        raise Skip(_NO_SHAPES)
    return calls_of(operator.strip(), tensors_of(*tensors[:3]), tensors_of(*tensors[3:]), tally)
