"""The libraries that a worker loads on a card."""

from dataclasses import dataclass, replace

from tilesweep.core.digest import digest
from tilesweep.toolchain.batches import Build


@dataclass(frozen=True)
class WorkerLibraries:
    device: str
    """Its digest in the cache."""
    version: str
    vendor_gemm: Build
    """The vendor's GEMM. It may have failed, as may `mspti`: a sweep can do without them."""
    mspti: Build | None = None
    l2_reader: Build | None = None
    """The kernel with which an NPU's flush of L2 starts. A sweep can do without it too."""

    @property
    def libraries(self) -> list[str]:
        builds = (self.vendor_gemm, self.mspti, self.l2_reader)
        return [self.device, *(each.library for each in builds if each and each.library)]

    def without_l2_reader(self, why: str) -> "WorkerLibraries":
        """Return one whose flush leaves that kernel out. Its times are cached apart."""
        version = digest(self.version, "without the L2 reader")
        return replace(self, version=version, l2_reader=Build("", None, why))
