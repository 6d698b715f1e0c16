"""A user's `TCubeTiling`, with all that the kernel does around it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tilesweep.families.ascendc.structs.cube import MatmulUsage
from tilesweep.hardware.chip import Chip

SINGLE_CORE = ("singleCoreM", "singleCoreN", "singleCoreK")
ORIGINAL = ("M", "N", "Ka", "Kb")
BIAS_BYTES = {"fp32": 4, "fp16": 2, "bf16": 2, "int32": 4}


@dataclass(frozen=True)
class InputType:
    name: str
    bits: int
    archs: tuple[str, ...] = ("a2", "a3", "950")
    mx: bool = False

    def bias_types(self, arch: str) -> tuple[str, ...]:
        """Return the types that the bias may have, the usual one first."""
        if self.name.startswith("int"):
            return ("int32",)
        return ("fp32", "fp16", "bf16") if arch == "950" else ("fp32", "fp16")


# From the table of types in asc-devkit's usage page for Matmul.
INPUT_TYPES = {
    each.name: each
    for each in (
        InputType("fp16", 16),
        InputType("bf16", 16),
        InputType("fp32", 32),
        InputType("int8", 8),
        InputType("int4", 4, ("a2", "a3")),
        InputType("fp8", 8, ("950",)),
        InputType("hif8", 8, ("950",)),
        InputType("mxfp8", 8, ("950",), mx=True),
        InputType("mxfp4", 4, ("950",), mx=True),
    )
}


@dataclass(frozen=True)
class Calls:
    """The shapes and transposes that a core gives the `Matmul` object after `Init`."""

    usage: MatmulUsage
    """With this core's transposes."""
    org_shape: tuple[int, ...] | None = None
    """M, N, Ka, Kb and Kc, where 0 for Kc means N."""
    tail: tuple[int, ...] | None = None
    """M, N and K, where -1 keeps a size."""


@dataclass(frozen=True)
class Scales:
    """How the MX scales are stored."""

    trans_a: bool = False
    trans_b: bool = True
    nz_a: bool = False
    nz_b: bool = False


@dataclass(frozen=True)
class UserTiling:
    tiling: Mapping[str, int]
    """It may lack fields."""
    chip: Chip
    dtype: InputType
    bias_dtype: str
    calls: Calls
    second_calls: Calls | None = None
    """In intra-block mode, those of the second sub-block, which has shapes of its own."""
    config_base: tuple[int, ...] | None = None
    """`MatmulConfig`'s basicM, basicN and basicK."""
    config_single_core: tuple[int, ...] | None = None
    scales: Scales = field(default_factory=Scales)

    @property
    def usage(self) -> MatmulUsage:
        return self.calls.usage
