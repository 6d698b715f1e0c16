"""Checking that a cluster's node has what the sweep began with, before it adds to the results."""

import contextlib
from collections.abc import Iterator

from tilesweep.backends.base import backend_of
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import NodeError
from tilesweep.core.settings import parse_settings
from tilesweep.core.slurm import SlurmError, granted_indices, node_name
from tilesweep.measure.cards.card_set import Card, CardSet, Toolkit
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.compiler import identify

_SAME_ON_EVERY_NODE = {
    "chip": "soc",
    "driver": "driver",
    "source of times": "source",
    "vendor's library": "vendor_gemm_release",
}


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
        if sweep.rack:
            _check_toolkit(backend_of(sweep.chip.arch).find_toolkit(), sweep.rack)
        for compiler in {toolchain.compiler for toolchain in sweep.toolchains.values()}:
            if (found := identify(compiler.command)).identity != compiler.identity:
                raise _differs("compiler", found.version, compiler.version)


def cards_here(sweep: Sweep) -> CardSet:
    assert sweep.rack
    if not sweep.placement.on_cluster:
        return sweep.rack
    with blaming_the_node():
        here = backend_of(sweep.chip.arch).cards_of_job(parse_settings(sweep.config))
        _check_toolkit(here.toolkit, sweep.rack)
        for what, name in _SAME_ON_EVERY_NODE.items():
            if getattr(here, name) != getattr(sweep.rack, name):
                raise _differs(what, getattr(here, name), getattr(sweep.rack, name))
    return here


def emulated_cards(sweep: Sweep) -> list[Card]:
    """On a cluster, the emulator stands in for each card that the job was given."""
    placement = sweep.placement
    if not placement.gres:
        return []
    indices = granted_indices(placement.gres) or range(placement.cards_per_job)
    return [Card(index, index, emulated=True) for index in indices]


def _check_toolkit(found: Toolkit, rack: CardSet) -> None:
    if found.identity != rack.toolkit.identity:
        raise _differs(rack.toolkit_name, found.release, rack.toolkit.release)


def _differs(what: str, found: object, expected: object) -> UserError:
    if found == expected:
        return UserError(f"its {what} is another build of {found} than the sweep's.")
    return UserError(f"its {what} is {found}, and the sweep's is {expected}.")
