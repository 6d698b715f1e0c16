"""Stage: write one source file per kernel of a shard."""

from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.pipeline.sweep import Shard
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store.files import load, write_bytes, write_json


def emit(work: Workspace, round_: int, index: int) -> None:
    shard = load(work.shard_file("planned", round_, index), Shard)
    kernels = [kernel for kernel in shard.kernels if all_families()[kernel.family].template]
    for kernel in kernels:
        write_bytes(work.source(kernel.name), render(kernel).encode())
    write_json(work.shard_file("emitted", round_, index), [kernel.name for kernel in kernels])
