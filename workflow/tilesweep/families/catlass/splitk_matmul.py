"""CATLASS examples 09 and 37: cube cores share a tile's K, and vector cores add up their parts."""

from dataclasses import replace

from tilesweep.families.catlass.common import FLOATS, example, with_flags
from tilesweep.families.family import Schedule

_EXAMPLES = (
    replace(
        example("09_splitk_matmul", header="splitk_matmul", template="splitk_matmul"),
        mixed=True,
        schedule=Schedule.SPLIT_K,
    ),
    replace(
        example("37_streamk_matmul", header="streamk_matmul", template="streamk_matmul"),
        dtypes=FLOATS,
        mixed=True,
        schedule=Schedule.STREAM_K,
        shuffles_k=True,
    ),
)

FAMILIES = tuple(map(with_flags, _EXAMPLES))
