"""Checking that a cluster's node has what the sweep began with, before it adds to the results."""

from tilesweep.core.slurm import blaming_the_node
from tilesweep.measure.cards.card_set import differs_from_sweep
from tilesweep.measure.cards.device import Device
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.compiler import identify


def check_compilers(sweep: Sweep) -> None:
    """Refuse a node with other compilers, whose code would be cached under the sweep's keys."""
    if not sweep.placement.on_cluster:
        return
    with blaming_the_node():
        sweep.device.check_toolkit()
        for compiler in {toolchain.compiler for toolchain in sweep.toolchains.values()}:
            if (found := identify(compiler.command)).identity != compiler.identity:
                raise differs_from_sweep("compiler", found.version, compiler.version)


def device_here(sweep: Sweep) -> Device:
    """Return the device with this job's cards. Raises NodeError if they are unlike the sweep's."""
    if not sweep.placement.on_cluster:
        return sweep.device
    with blaming_the_node():
        return sweep.device.in_job(sweep.settings)
