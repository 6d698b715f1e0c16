"""Stage: write one source file per kernel of a shard."""

from tilesweep.families.render import render
from tilesweep.pipeline.sweep import Shard
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, write_bytes, write_json


def emit(work: Workspace, round_: int, index: int) -> None:
    shard = load(work.shard_file("planned", round_, index), Shard)
    families = work.sweep().selection.families
    for kernel in shard.kernels:
        write_bytes(work.source(kernel.name), render(families[kernel.family], kernel).encode())
    write_json(work.shard_file("emitted", round_, index), [each.name for each in shard.kernels])
