"""From a kernel to its source text."""

import contextlib
import functools
from pathlib import Path

import jinja2
from jinja2 import meta

from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.kernel import Kernel, source_name
from tilesweep.families.family import Family


def render(family: Family, kernel: Kernel) -> str:
    """Return a kernel's source. Kernels that differ only in run-time axes get the same text."""
    kind = kernel.kind
    fixed = {axis: size for axis, size in kernel.axes.items() if axis not in family.runtime_axes}
    kernel = Kernel(source_name(kernel.name), kernel.family, kind, fixed)
    axes = () if family.struct else family.runtime_axes
    places = {axis: f"shape[5 + shape[4] + {index}]" for index, axis in enumerate(axes)}
    path = Path(family.template)
    try:
        return (
            _environment(path.parent)
            .get_template(path.name)
            .render(
                {"runtime": places},
                family=family,
                kernel=kernel,
                layout=kind.layout,
                element=kind.dtype.cpp_name,
                out_element=kind.out_dtype.cpp_name,
                **kernel.axes,
            )
        )
    except Exception as error:  # It may be a user's.
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise UserError(f"{family.template}{line}: {type(error).__name__}: {error}") from None


def template_digest(family: Family) -> str:
    """Hash a family's template, and all that it extends or includes by name."""
    path = Path(family.template)
    environment = _environment(path.parent)
    assert environment.loader
    texts: dict[str, str] = {}
    names = [path.name]
    while names:
        if (name := names.pop()) not in texts:
            # One that is missing is in a branch that no kernel takes, or `render` reports it.
            with contextlib.suppress(jinja2.TemplateError):
                texts[name] = environment.loader.get_source(environment, name)[0]
                names += filter(
                    None, meta.find_referenced_templates(environment.parse(texts[name]))
                )
    return digest(texts)


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
