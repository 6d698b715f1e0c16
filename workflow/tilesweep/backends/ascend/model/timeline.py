"""Turns counted work into cycles: each pipe's time, and how the pipes overlap.

    HBM -> L2 --MTE2--> L1 --MTE1--> L0A, L0B --cube--> L0C --Fixpipe--> L2 --> vector cores

With two stages in L1 and L0, a step takes as long as the busier side, or half of a round trip.
"""

import functools
from dataclasses import dataclass

import numpy as np

from tilesweep.backends.ascend.model.operands import Operand
from tilesweep.backends.ascend.model.work import Work
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats
from tilesweep.hardware.chip import ACCUMULATOR_BYTES, Chip

# Besides its loads, a slice issues an Mmad and about this many flags, and a step two copies too.
_SLICE_INSTRUCTIONS, _STEP_INSTRUCTIONS = 7, 10
# Mmads over fewer output fractals than this wait for each other.
_SELF_ORDERING_FRACTALS = 10
_SCALAR_LINE_BYTES = 64


@dataclass(frozen=True)
class CycleEstimate:
    cycles: Floats
    """Of the whole launch."""
    busy: dict[str, Floats]
    """The cycles for which each resource works. Those of a core are the busiest core's."""


def estimate(work: Work, chip: Chip) -> CycleEstimate:
    share, latency = (
        work.share,
        chip.transfer_latency_cycles + work.missed * chip.hbm_latency_cycles,
    )
    busy: dict[str, Floats] = {}
    multiply, lag = _multiply(work, chip, busy)
    store, stall = _store(work, multiply, chip, busy)
    steady, first_load, last_load = _stream(work, multiply, stall, chip, busy)

    # Nothing overlaps the first load, or what is left to multiply after the last.
    first, last = multiply * work.first_step, multiply * work.last_step
    left = last + np.where(work.steps > 1, np.maximum(first - last_load, 0), 0)
    cube_bound = first_load + share.blocks * (multiply + stall) - stall
    cycles = np.maximum(steady + np.minimum(first_load, left), cube_bound) + latency + lag + store

    launch = (chip.launch_us + work.mixed * chip.mixed_launch_us) * chip.clock_mhz
    launch += work.scalar_bytes / _SCALAR_LINE_BYTES * chip.scalar_miss_cycles
    # So that an option's usual value comes first, where the model sees no difference.
    launch = launch + work.design.unusual * chip.issue_cycles
    total = launch + _with_vector_cores(work, cycles, chip, busy)
    return CycleEstimate(total, busy | {"launch": launch})


def _most(*values: Floats) -> Floats:
    return functools.reduce(np.maximum, values)


def _multiply(work: Work, chip: Chip, busy: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Return the cycles in which a block passes through L0, and how far its end lags its start."""
    load = (
        work.l0_loads * chip.instruction_cycles
        + work.a.l0_bytes / chip.l0a_bytes_per_cycle
        + work.b.l0_bytes / chip.l0b_bytes_per_cycle
    )
    cube = work.slices * chip.instruction_cycles + work.cube_cycles
    waits = work.slices * chip.cube_latency_cycles
    small = work.share.area < _SELF_ORDERING_FRACTALS * FRACTAL_SIDE**2
    issued = work.l0_loads + _SLICE_INSTRUCTIONS * work.slices + _STEP_INSTRUCTIONS * work.steps
    scalar = issued * chip.issue_cycles
    for name, cycles in (("mte1", load), ("cube", cube), ("scalar", scalar)):
        busy[name] = work.share.blocks * cycles
    round_trip = load + cube + waits
    period = _most(load, cube + small * waits, scalar, round_trip / work.design.l0_stages)
    return period, np.maximum(round_trip - period, 0) / work.slices


def _store(
    work: Work, multiply: Floats, chip: Chip, busy: dict[str, Floats]
) -> tuple[Floats, Floats]:
    """Return the cycles that the last block's store adds, and those that any other's does."""
    share, output = work.share, work.output
    own = chip.transfer_start_cycles + np.maximum(
        share.area / chip.fixpipe_elements_per_cycle,
        output.requests * chip.request_cycles + output.straddles * chip.write_straddle_cycles,
    )
    busy["fixpipe"] = share.blocks * own
    # Under the unit flag, a store overlaps the Mmad before it and the one after.
    hidden = work.design.unit_flag * work.cube_cycles / work.slices
    together = work.written_bytes / share.blocks / chip.l2_write_bytes_per_cycle
    last = np.maximum(np.maximum(own, together) + chip.transfer_latency_cycles - hidden, 0)
    waits = (1 - work.design.unit_flag) * (chip.transfer_latency_cycles + chip.cube_latency_cycles)
    # MTE1 works ahead meanwhile, so time that the cube unit would have idled is free.
    slack = 2 * (multiply - work.cube_cycles) / np.maximum(work.slices, 2)
    # With a second stage in L0C, a store has all of the next block's time.
    slack += (work.design.l0c_stages - 1) * multiply
    # However well they overlap, stores follow each other.
    return last, np.maximum(_most(own + waits - 2 * hidden - slack, own - multiply), 0)


def _load(operand: Operand, work: Work, chip: Chip) -> tuple[Floats, Floats]:
    """Return a block's cycles in MTE2 when it finds the operand in L2, and what a miss adds."""
    traffic = operand.traffic
    hit = (
        work.steps * chip.transfer_start_cycles
        + traffic.requests * chip.request_cycles
        + traffic.straddles * chip.read_straddle_cycles
        + traffic.bytes / chip.port_bytes_per_cycle
    )
    return hit, operand.reuse.leads * (
        traffic.bytes / chip.miss_bytes_per_cycle + traffic.requests * chip.miss_cycles
    )


def _stream(
    work: Work, multiply: Floats, stall: Floats, chip: Chip, busy: dict[str, Floats]
) -> tuple[Floats, Floats, Floats]:
    """Return the cycles of all blocks with the pipes full, and those of the first and last load.

    Blocks that miss L2 can't borrow time from those that hit it, so they are timed apart.
    """
    blocks, a, b = work.share.blocks, work.a.reuse, work.b.reuse
    (hit_a, miss_a), (hit_b, miss_b) = _load(work.a, work, chip), _load(work.b, work, chip)
    if work.widened_bytes.any():
        hit_b = hit_b + work.widened_bytes * (1 / chip.port_bytes_per_cycle)
    l2 = (work.a.l2_bytes + work.b.l2_bytes) / chip.l2_read_bytes_per_cycle / blocks
    hbm_a, hbm_b = (
        each.hbm_bytes / chip.hbm_bytes_per_cycle / np.maximum(blocks * each.cold, 1e-9)
        for each in (a, b)
    )
    spill = work.spilled_bytes / chip.hbm_bytes_per_cycle / blocks
    written = work.written_bytes / chip.l2_write_bytes_per_cycle / blocks
    # The last block's store is timed on its own.
    others = 1 - 1 / blocks
    consume = np.maximum(multiply + others * stall, others * written)
    # A stage of L1 is taken from the start of its load until its last slice has left.
    ahead = 2 * (multiply - busy["mte1"] / blocks) / work.slices
    held = consume + (chip.transfer_latency_cycles - ahead) * work.steps
    # Two stages take turns, once there are two steps to overlap.
    turns = np.maximum(1 - 1 / (blocks * work.steps), 0) / work.design.l1_stages

    delay = chip.hbm_latency_cycles * work.steps

    # A full wave takes more than the mean share of L2 and HBM, and the last wave what is left.
    crowd = np.minimum(work.share.busy_cores * blocks / work.share.all_blocks, blocks)
    last_crowd = np.maximum(blocks - (blocks - 1) * crowd, 0)

    def phase(cold_a: int, cold_b: int) -> tuple[Floats, Floats]:
        """Return a block's cycles and those of its loads, given which operands miss L2."""
        own_b = hit_b + cold_b * miss_b
        own = hit_a + cold_a * miss_a + own_b
        shared = np.maximum(l2, cold_a * hbm_a + cold_b * hbm_b + spill)
        # A is on its way while B loads.
        late = np.maximum(cold_a * a.leads * delay - own_b, cold_b * b.leads * delay)
        alone = _most(own, consume, (own + late + held) * turns)
        crowded = np.maximum(alone, shared * crowd)
        mean = others * crowded + (1 - others) * np.maximum(alone, shared * last_crowd)
        return mean, np.maximum(own, shared * crowd)

    # The first wave finds nothing in L2.
    both = np.minimum(np.maximum(a.cold * b.cold, 1 / blocks), np.minimum(a.cold, b.cold))
    first_wave, coldest = phase(1, 1)
    steady = (
        both * first_wave
        + (a.cold - both) * phase(1, 0)[0]
        + (b.cold - both) * phase(0, 1)[0]
        + (1 - a.cold - b.cold + both) * phase(0, 0)[0]
    )
    busy["mte2"] = blocks * (hit_a + hit_b + a.cold * miss_a + b.cold * miss_b)
    busy["l2"] = blocks * np.maximum(l2, written)
    busy["hbm"] = (a.hbm_bytes + b.hbm_bytes + work.spilled_bytes) / chip.hbm_bytes_per_cycle
    return blocks * steady, coldest * work.first_step, coldest * work.last_step


def _with_vector_cores(work: Work, cube: Floats, chip: Chip, busy: dict[str, Floats]) -> Floats:
    """Return the cycles with the vector cores' work: padding, epilogues and partial sums.

    Padding comes first, each block has an epilogue, and partial sums are added up last.
    """
    share, lanes = work.share, 2 * chip.cube_cores
    if not any(x.any() for x in (work.padded_bytes, work.vector_bytes, share.partial_blocks)):
        busy["vector"] = np.zeros(1)
        return cube
    per_byte = 1 / chip.port_bytes_per_cycle + chip.request_cycles / chip.burst_bytes
    # A flag to another core, a load and a store.
    handover = 3 * chip.transfer_latency_cycles + 2 * chip.transfer_start_cycles

    cold_per_byte = per_byte + work.missed / chip.miss_bytes_per_cycle
    per_padded_byte = _most(
        work.missed / chip.hbm_bytes_per_cycle,
        (cold_per_byte + per_byte) / lanes,
        np.full(1, 1 / chip.l2_write_bytes_per_cycle),
    )
    padding = np.where(
        work.padded_bytes > 0,
        np.maximum(
            work.padded_bytes * per_padded_byte, work.odd_bytes / chip.odd_rows_bytes_per_cycle
        )
        + work.missed * chip.hbm_latency_cycles
        + 2 * handover,
        0,
    )

    sums_bytes = share.area * ACCUMULATOR_BYTES
    passes = work.vector_bytes / chip.vector_bytes_per_cycle
    each = ((sums_bytes + work.result_bytes) * per_byte + passes) / 2 + handover
    epilogue = np.where(work.vector_bytes > 0, each, 0)

    per_summed_byte = max(1 / chip.l2_read_bytes_per_cycle, per_byte / lanes)
    summed = share.partial_blocks * sums_bytes * per_summed_byte
    parts = np.minimum(share.partial_blocks, 4)
    reduce = np.where(
        share.partial_blocks > 0, summed + handover + parts * chip.transfer_latency_cycles, 0
    )

    busy["vector"] = padding + share.blocks * epilogue + reduce
    busy["hbm"] = busy["hbm"] + work.missed * work.padded_bytes / chip.hbm_bytes_per_cycle
    overlapped = np.maximum(cube + epilogue, cube / share.blocks + share.blocks * epilogue)
    cycles: Floats = padding + overlapped + reduce
    return cycles
