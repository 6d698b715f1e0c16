"""The vendor's library, which winners on cards are compared with."""

from collections.abc import Iterable

VENDOR_GEMM_ON = {"npu": "aclnn", "gpu": "cuBLAS"}
"""By the `device` column."""
CARDS = tuple(VENDOR_GEMM_ON)


def vendor_gemm_of(devices: Iterable[object]) -> str | None:
    """Return the name of the vendor's GEMM for these devices, or None if none is a card."""
    return next(
        (VENDOR_GEMM_ON[each] for each in map(str, devices) if each in VENDOR_GEMM_ON), None
    )
