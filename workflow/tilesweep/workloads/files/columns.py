"""What the names in a header mean."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from tilesweep.workloads.files.cells import plain, quoted


class Content(StrEnum):
    SHAPES = "shape table"
    PROFILE = "Ascend profile"
    TUNABLE_OP = "TunableOp file"
    MODEL = "model config"


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    return {
        spelling: column
        for column, others in spellings.items()
        for spelling in (column.replace("_", ""), *others.split())
    }


SHAPE_COLUMNS = _by_spelling(
    {
        "m": "",
        "n": "",
        "k": "",
        "shape": "shapes mnk mxnxk bxmxnxk",
        "batch": "b batchsize batchcount batches",
        "op": "operation",
        "dtype": "dtypes datatype precision indtype inputdtype inputdtypes 数据类型",
        "dtype_a": "adtype atype qdtypea",
        "dtype_b": "bdtype btype qdtypew wdtype weightdtype",
        "out_dtype": "outputdtype outtype outputtype cdtype dtypec ctype",
        "layout": "trans transpose transposes",
        "layout_a": "alayout",
        "layout_b": "blayout",
        "trans_a": "transposea ta at",
        "trans_b": "transposeb tb bt",
        "scales": "scaledtype scalesdtype",
        "bias": "hasbias withbias usebias",
        "groups": "groupcount numgroups",
        "group_sizes": "",
        "other_group_sizes": "",
        "used_rows": "rowsused",
        "count": "counts calls callcount numcalls occurrences frequency freq 次数 调用次数",
        "label": "name testcasename casename layer opname 名称",
        "profile_us": "",
    }
)
PROFILE_COLUMNS = _by_spelling(
    {
        "name": "opname",
        "type": "optype",
        "duration": "durationus taskdurationus",
        "device": "deviceid",
        "input_shapes": "",
        "input_data_types": "",
        "input_formats": "",
        "output_shapes": "",
        "output_data_types": "",
        "output_formats": "",
    }
)


@lru_cache(maxsize=4096)
def _spellings(name: str) -> tuple[str, str]:
    """Return a column's name with and without a remark in brackets, as in `M (tokens)`."""
    text = plain(name)
    return re.sub(r"[\W_]", "", text), re.sub(r"[(\[].*|[\W_]", "", text)


def column_of(name: str, known: dict[str, str] = SHAPE_COLUMNS) -> str | None:
    full, short = _spellings(name)
    return known.get(full) or known.get(short)


def positions(header: Sequence[str], known: dict[str, str]) -> dict[str, int]:
    """Return the index of each known column in a header.

    Of several labels the first counts. Any other column that comes twice raises ValueError.
    """
    found: dict[str, int] = {}
    for index, name in enumerate(header):
        column = column_of(name, known)
        if column and found.setdefault(column, index) != index and column != "label":
            both = f"{quoted(header[found[column]])} and {quoted(name)}"
            raise ValueError(f"{both} both give {column}. Remove or rename one")
    return found


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, Content] | None:
    """Return which row starts the table. TunableOp has no header, so that is its first record."""
    named = [{column_of(cell) for cell in row} for row in rows]
    for index, row in enumerate(rows):
        if named[index] >= {"m", "n", "k"}:
            return index, Content.SHAPES
        profile = {column_of(cell, PROFILE_COLUMNS) for cell in row}
        if "type" in profile and ("input_shapes" in profile or profile >= {"name", "duration"}):
            return index, Content.PROFILE
        if len(row) > 1 and re.fullmatch(r"validator|\w+tunableop_[\w:<>]+", plain(row[0])):
            return index, Content.TUNABLE_OP
    # A title may be the one word "Shapes", so the row with the most known names is taken.
    shaped = [index for index, names in enumerate(named) if "shape" in names]
    if not shaped:
        return None
    return max(shaped, key=lambda index: len(named[index] - {None})), Content.SHAPES
