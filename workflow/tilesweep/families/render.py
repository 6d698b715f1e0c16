"""From a kernel to its source text."""

import functools
from pathlib import Path

import jinja2

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import DType
from tilesweep.families.registry import all_families

_ELEMENT_TYPES = {
    DType.FP16: "half",
    DType.BF16: "bfloat16_t",
    DType.FP32: "float",
    DType.INT8: "int8_t",
}


def render(kernel: Kernel) -> str:
    template = all_families()[kernel.family].template
    if template is None:
        raise ValueError(f"{kernel.family} has no template")
    return _load(template).render(
        kernel=kernel, layout=kernel.layout, element=_ELEMENT_TYPES[kernel.dtype], **kernel.axes
    )


@functools.cache
def _load(template: Path) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template.name)
