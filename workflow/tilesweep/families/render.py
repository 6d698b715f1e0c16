"""From a kernel to its source text."""

import functools
from pathlib import Path

import jinja2

from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import DType
from tilesweep.families.family import Family

_ELEMENT_TYPES = {
    DType.FP16: "half",
    DType.BF16: "bfloat16_t",
    DType.FP32: "float",
    DType.INT8: "int8_t",
    DType.INT32: "int32_t",
}


def render(family: Family, kernel: Kernel) -> str:
    kind = kernel.kind
    path = Path(family.template)
    try:
        return (
            _environment(path.parent)
            .get_template(path.name)
            .render(
                family=family,
                kernel=kernel,
                layout=kind.layout,
                element=_ELEMENT_TYPES[kind.dtype],
                out_element=_ELEMENT_TYPES[kind.out_dtype],
                **kernel.axes,
            )
        )
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise UserError(f"{family.template}{line}: {type(error).__name__}: {error}") from None


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
