"""The kernels of one tilesweep export, as PyTorch operators.

Each operator runs a tuned kernel where the export has one, and otherwise the framework's operator.
`calls()` says which ran, and why. tilesweep's docs/pytorch.md is the reference.
"""

from .device import to_nz
from .export import EXPORT
from .layers import Linear, swap_linears
from .operators import grouped_m, grouped_quant, grouped_swiglu, linear, quant, w4a8, w8a16
from .plans import use_nearest
from .usage import Call, calls, report, reset_calls

__all__ = [
    "EXPORT",
    "Call",
    "Linear",
    "calls",
    "grouped_m",
    "grouped_quant",
    "grouped_swiglu",
    "linear",
    "quant",
    "report",
    "reset_calls",
    "swap_linears",
    "to_nz",
    "use_nearest",
    "w4a8",
    "w8a16",
]
