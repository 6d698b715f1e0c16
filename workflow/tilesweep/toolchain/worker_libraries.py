"""The libraries that a worker loads before any kernel."""

from dataclasses import dataclass, replace

from tilesweep.core.digest import digest
from tilesweep.toolchain.batches import Build


@dataclass(frozen=True)
class WorkerLibraries:
    """The libraries that a worker loads, each given by its digest in the cache."""

    device: str
    version: str
    """Changes when the source or the compiler of one that times depend on does."""
    vendor_gemm: Build | None = None
    """It may have failed, as may `mspti`: a sweep can do without them."""
    mspti: Build | None = None
    l2_reader: Build | None = None
    """The kernel with which an NPU's flush of L2 starts. A sweep can do without it too."""
    linked: str | None = None
    """What kernels link to in place of a toolkit's runtime: the emulator."""

    @property
    def libraries(self) -> list[str]:
        builds = filter(None, (self.vendor_gemm, self.mspti, self.l2_reader))
        return list(filter(None, [self.linked, self.device, *(each.library for each in builds)]))

    def without_l2_reader(self, why: str) -> "WorkerLibraries":
        """Return the libraries for a flush that has no L2 reader. Its times are cached apart."""
        version = digest(self.version, "without the L2 reader")
        return replace(self, version=version, l2_reader=Build("", None, why))
