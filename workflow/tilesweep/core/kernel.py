"""A kernel, which is one point of a family's space, and the names of its source files."""

from dataclasses import dataclass

from tilesweep.core.problem import Kind

RUNTIME_MARK = "-"
"""In a kernel's name, what comes before its run-time axes."""


def source_name(kernel: str) -> str:
    """Return the C identifier that names a kernel's source file, and starts each of its symbols."""
    return kernel.partition(RUNTIME_MARK)[0]


@dataclass(frozen=True)
class Kernel:
    name: str
    """Unique. Kernels that differ only in run-time axes have the same `source_name`."""
    family: str
    kind: Kind
    axes: dict[str, int]


PLAIN_NAME = r"[A-Za-z0-9_+-][A-Za-z0-9_.+-]*"
"""The pattern of a file or folder among a sweep's sources."""


def headers_folder(family: str) -> str:
    """Return where the copies of a user's headers are, from the folder of the sources."""
    return f"include/{family}"
