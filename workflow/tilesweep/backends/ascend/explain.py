"""What `tilesweep explain` says of a legal kernel for an Ascend chip."""

from collections.abc import Iterator

from tilesweep.backends.ascend.model.explanation import Explanation, explain_time
from tilesweep.backends.explain_lines import busy_table, predicted_line, roofline_line
from tilesweep.core.errors import and_joined
from tilesweep.core.status import L2Cache
from tilesweep.families.kernel_on_problem import KernelOnProblem
from tilesweep.families.tile_use import unseen_axes
from tilesweep.hardware.chip import Chip

_RESOURCES = {
    "cube": "the cube unit",
    "mte2": "MTE2, which loads L1",
    "mte1": "MTE1, which loads L0",
    "fixpipe": "Fixpipe, which stores",
    "scalar": "the scalar unit",
    "vector": "the vector cores",
    "l2": "L2",
    "hbm": "HBM",
}
# Below this share of the time, even the busiest resource mostly waits.
_BINDING = 0.6


def describe_on_ascend(chip: Chip, pair: KernelOnProblem, l2_cache: L2Cache) -> Iterator[str]:
    problem = pair.problem
    if blind_spot := unseen_axes(pair.family):
        yield f"Caution    {blind_spot}."
    found = explain_time(pair.kernel.axes, problem, chip, pair.family, l2_cache)
    limit, least_us = max(found.roofline_us.items(), key=lambda each: each[1])
    yield predicted_line(problem, found.time_us)
    yield f"Bound by   {_binding(found)}"
    yield roofline_line(_RESOURCES[limit], least_us, found.time_us)
    if l2_cache is L2Cache.WARM:
        yield f"L2         is warm: it has {found.resident:.0%} of the inputs from the last launch."
    blocks = f"{found.blocks:,} {'blocks' if found.blocks > 1 else 'block'}"
    yield f"Cores      {found.busy_cores} of {chip.cube_cores} at work. The busiest has {blocks}."
    burst = f"{chip.burst_bytes}-byte burst"
    if found.straddling:
        matrices = and_joined(found.straddling)
        yield f"Rows       of {matrices} start inside a {burst} and cross its end."
    if found.short_rows:
        yield f"Rows       of {and_joined(found.short_rows)} fill at most half of a {burst}."

    times_us = {_RESOURCES[name]: busy for name, busy in found.busy_us.items() if busy}
    yield from busy_table(times_us | {"the launch": found.launch_us}, found.time_us)


def _binding(found: Explanation) -> str:
    name, busy_us = next(iter(found.busy_us.items()))
    running_us = found.time_us - found.launch_us
    share = f"{min(busy_us / running_us, 1):.0%} of the time after the launch"
    busiest = f"{_RESOURCES[name]}: busy for {share}."
    if busy_us < _BINDING * running_us:
        busiest = f"latency: the pipes wait for each other.\n{'Busiest is':<11}{busiest}"
    if found.launch_us > running_us:
        return f"the launch, which takes {found.launch_us:,.1f} us.\n{'Then by':<11}{busiest}"
    return busiest
