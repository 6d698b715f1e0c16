"""Stage: write one source file per kernel of a shard."""

from tilesweep.stages.work.records import Kernels
from tilesweep.stages.work.sources import write_sources
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import load, write_json


def emit(work: Workspace, round_: int, index: int) -> None:
    kernels = load(work.shard_file("kernels", round_, index), Kernels).kernels
    write_sources(kernels, work, work.sweep())
    write_json(work.shard_file("emitted", round_, index), [each.name for each in kernels])
