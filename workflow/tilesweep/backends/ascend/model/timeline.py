"""Turns counted work into cycles: each pipe's time, and how the pipes overlap.

    HBM -> L2 --MTE2--> L1 --MTE1--> L0A, L0B --cube--> L0C --Fixpipe--> L2 --> vector cores

With two stages in L1 and L0, a step takes as long as the busier side, or half of a round trip.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilesweep.backends.ascend.model.operands import Operand
from tilesweep.backends.ascend.model.traffic import Traffic
from tilesweep.backends.ascend.model.vector_cores import (
    epilogue_cycles,
    handover_cycles,
    padding_cycles,
    row_cycles,
    summing_cycles,
)
from tilesweep.backends.ascend.model.work import Work
from tilesweep.families.tile_use import FRACTAL_SIDE, Floats
from tilesweep.hardware.chip import Chip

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
    share = work.share
    latency = chip.transfer_latency_cycles + work.missed * chip.hbm_latency_cycles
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


@dataclass(frozen=True)
class _Load:
    """The cycles that a block spends on one operand."""

    own: Floats
    """In the pipe that loads it."""
    late: Floats | float
    """Waiting for HBM's answers."""
    hbm: Floats | float
    """In HBM, with the blocks of the other cores."""


def _loads(operand: Operand, work: Work, chip: Chip) -> tuple[_Load, _Load]:
    """Return a block's load when it finds the operand in L2, and when it doesn't."""
    traffic, reuse = operand.traffic, operand.reuse
    hit = _moving(traffic, chip.read_straddle_cycles, work, chip)
    miss = traffic.bytes / chip.miss_bytes_per_cycle + traffic.requests * chip.miss_cycles
    cold_blocks = np.maximum(work.share.blocks * reuse.cold, 1e-9)
    return _Load(hit, 0, 0), _Load(
        own=hit + reuse.leads * miss,
        late=reuse.leads * chip.hbm_latency_cycles * work.steps,
        hbm=reuse.hbm_bytes / chip.hbm_bytes_per_cycle / cold_blocks,
    )


def _moving(traffic: Traffic, straddle_cycles: float, work: Work, chip: Chip) -> Floats:
    return (
        work.steps * chip.transfer_start_cycles
        + traffic.requests * chip.request_cycles
        + traffic.straddles * straddle_cycles
        + traffic.bytes / chip.port_bytes_per_cycle
    )


def _widened(raw: _Load, work: Work, chip: Chip) -> tuple[_Load, Floats]:
    """Return the cube core's load of a B that the vector cores widen, and their cycles for a block.

    Each of the two loads, converts and stores half of a step. There are two slots for steps.
    """
    vector = work.vector
    widens = vector.widening_bytes > 0
    converting = vector.widening_bytes / chip.vector_bytes_per_cycle
    storing = _moving(vector.widened, 0, work, chip)
    loading = _moving(vector.widened, chip.read_straddle_cycles, work, chip)
    own = _most(raw.own, converting, storing) / 2
    # A flag also tells the vector cores that a slot is free again.
    waiting = raw.late + (handover_cycles(chip) + chip.transfer_latency_cycles) * work.steps
    round_trip = own + loading + waiting
    load = _Load(np.where(widens, loading, raw.own), np.where(widens, 0, raw.late), raw.hbm)
    return load, np.where(widens, np.maximum(own, round_trip / 2), 0)


def _stream(
    work: Work, multiply: Floats, stall: Floats, chip: Chip, busy: dict[str, Floats]
) -> tuple[Floats, Floats, Floats]:
    """Return the cycles of all blocks with the pipes full, and those of the first and last load.

    Blocks that miss L2 can't borrow time from those that hit it, so they are timed apart.
    """
    blocks, cold_a, cold_b = work.share.blocks, work.a.reuse.cold, work.b.reuse.cold
    loads_a, loads_b = _loads(work.a, work, chip), _loads(work.b, work, chip)
    feeds = None
    if work.vector.widening_bytes.any():
        loads_b, feeds = zip(*(_widened(each, work, chip) for each in loads_b), strict=True)
        busy["vector"] = blocks * (feeds[0] + cold_b * (feeds[1] - feeds[0]))
    l2_bytes = work.a.l2_bytes + work.b.l2_bytes + work.vector.widened.bytes * work.share.all_blocks
    l2 = l2_bytes / chip.l2_read_bytes_per_cycle / blocks
    spill = work.spilled_bytes / chip.hbm_bytes_per_cycle / blocks
    written = work.written_bytes / chip.l2_write_bytes_per_cycle / blocks
    # The last block's store is timed on its own.
    last = 1 / blocks
    others = 1 - last
    consume = np.maximum(multiply + others * stall, others * written)
    # A stage of L1 is taken from the start of its load until its last slice has left.
    gap = chip.transfer_latency_cycles - 2 * (multiply - busy["mte1"] / blocks) / work.slices
    held = consume + gap * work.steps
    # The stages take turns, once there are two steps to overlap.
    turns = np.maximum(1 - last / work.steps, 0) / work.design.l1_stages
    has_waits = work.a.waits.any() or work.b.waits.any()
    # If K has a long step and a short one, the same stage always gets the long one.
    is_uneven = (work.steps == work.design.l1_stages) & (work.last_step < work.first_step)
    long_turns = is_uneven * turns * work.steps * work.first_step
    in_l0 = np.maximum(busy["mte1"], busy["cube"]) * last
    held_long = in_l0 + chip.transfer_latency_cycles / work.first_step

    # A full wave takes more than the mean share of L2 and HBM, and the last wave what is left.
    crowd = np.minimum(work.share.busy_cores * blocks / work.share.all_blocks, blocks)
    last_crowd = np.maximum(blocks - (blocks - 1) * crowd, 0)

    def phase(misses_a: bool, misses_b: bool) -> tuple[Floats, Floats]:
        """Return a block's cycles and those of its loads, given which operands miss L2."""
        a, b = loads_a[misses_a], loads_b[misses_b]
        own = a.own + b.own
        shared = np.maximum(l2, a.hbm + b.hbm + spill)
        # A is on its way while B loads.
        late = np.maximum(a.late - b.own, b.late) if misses_a else b.late
        arrived = own + late
        alone = _most(own, consume, (arrived + held) * turns, (arrived + held_long) * long_turns)
        if has_waits:
            alone = np.maximum(alone, consume + others * _waiting(a, b, gap, work))
        if feeds:
            alone = np.maximum(alone, feeds[misses_b])
        crowded = shared * crowd
        mean = others * np.maximum(alone, crowded) + last * np.maximum(alone, shared * last_crowd)
        return mean, np.maximum(own, crowded)

    # The first wave finds nothing in L2.
    both = np.minimum(np.maximum(cold_a * cold_b, last), np.minimum(cold_a, cold_b))
    first_wave, coldest = phase(True, True)
    steady = both * first_wave
    shares = cold_a - both, cold_b - both, 1 - cold_a - cold_b + both
    for share, misses in zip(shares, ((True, False), (False, True), (False, False)), strict=True):
        if share.any():
            steady += share * phase(*misses)[0]
    busy["mte2"] = blocks * (_mean(loads_a, cold_a) + _mean(loads_b, cold_b))
    busy["l2"] = blocks * np.maximum(l2, written)
    hbm_bytes = work.a.reuse.hbm_bytes + work.b.reuse.hbm_bytes + work.spilled_bytes
    busy["hbm"] = hbm_bytes / chip.hbm_bytes_per_cycle
    return blocks * steady, coldest * work.first_step, coldest * work.last_step


def _mean(loads: Sequence[_Load], cold: Floats) -> Floats:
    hit, miss = loads
    return hit.own + cold * (miss.own - hit.own)


def _waiting(a: _Load, b: _Load, gap: Floats, work: Work) -> Floats:
    """Return the cycles for which a block waits for an operand that has one place in L1."""
    loading = np.where(work.a.waits > 0, a.own, 0) + np.where(work.b.waits > 0, b.own, 0)
    waiting: Floats = loading + (work.a.waits + work.b.waits) * gap
    return waiting


def _with_vector_cores(work: Work, cube: Floats, chip: Chip, busy: dict[str, Floats]) -> Floats:
    """Return the cycles with what the vector cores do before, after and between the blocks."""
    share, vector = work.share, work.vector
    before = padding_cycles(vector, work.missed, chip)
    widening = busy.get("vector", 0)
    # The cube core starts once the first step of B is widened.
    first_widened = widening / share.blocks * work.first_step
    after = summing_cycles(share.partial_blocks, share.area, chip) + row_cycles(vector, chip)
    epilogue = epilogue_cycles(vector, share.area, chip)
    epilogues = share.blocks * epilogue
    busy["vector"] = before + epilogues + after + widening
    busy["hbm"] = busy["hbm"] + work.missed * vector.padded_bytes / chip.hbm_bytes_per_cycle
    overlapped = _most(cube + epilogue, cube / share.blocks + epilogues, widening + epilogues)
    cycles: Floats = before + first_widened + overlapped + after
    return cycles
