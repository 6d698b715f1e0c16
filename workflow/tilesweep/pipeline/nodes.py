"""Checking that a cluster's node has what the sweep began with, before it adds to the results."""

import contextlib
from collections.abc import Iterator

from tilesweep.cluster.slurm import SlurmError, granted_indices, node_name
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.measure.cards import Card, Npu, find_npu
from tilesweep.measure.measurement import NodeError
from tilesweep.pipeline.sweep import Sweep
from tilesweep.toolchain.cann import Cann, find_cann
from tilesweep.toolchain.compiler import identify


@contextlib.contextmanager
def blaming_the_node() -> Iterator[None]:
    try:
        yield
    except SlurmError:
        raise
    except UserError as error:
        raise NodeError(f"Node {node_name()} is refused: {error}") from None


def check_compilers(sweep: Sweep) -> None:
    """Or the cache would hold one compiler's code under another's key."""
    if not sweep.placement.on_cluster:
        return
    with blaming_the_node():
        if sweep.npu:
            _check_cann(find_cann(), sweep.npu.cann)
        for compiler in {toolchain.compiler for toolchain in sweep.toolchains.values()}:
            if (found := identify(compiler.command)).identity != compiler.identity:
                raise _differs("compiler", found.version, compiler.version)


def cards_here(sweep: Sweep) -> Npu:
    assert sweep.npu
    if not sweep.placement.on_cluster:
        return sweep.npu
    with blaming_the_node():
        here = find_npu(find_cann(), parse_settings(sweep.config), in_job=True)
        _check_cann(here.cann, sweep.npu.cann)
        for what, name in (("chip", "soc"), ("driver", "driver"), ("source of times", "source")):
            if getattr(here, name) != getattr(sweep.npu, name):
                raise _differs(what, getattr(here, name), getattr(sweep.npu, name))
    return here


def emulated_cards(sweep: Sweep) -> list[Card]:
    """On a cluster, the emulator stands in for each card that the job was given."""
    placement = sweep.placement
    if not placement.gres:
        return []
    indices = granted_indices(placement.gres) or range(placement.cards_per_job)
    return [Card(index, index, emulated=True) for index in indices]


def _check_cann(found: Cann, expected: Cann) -> None:
    if found.identity != expected.identity:
        raise _differs("CANN", found.release, expected.release)


def _differs(what: str, found: object, expected: object) -> UserError:
    if found == expected:
        return UserError(f"its {what} is another build of {found} than the sweep's.")
    return UserError(f"its {what} is {found}, and the sweep's is {expected}.")
