"""Sharing the search among a workload's problems, by the time that each takes."""

import math
from collections.abc import Mapping

from tilesweep.core.problem import Problem
from tilesweep.hardware.processor import Processor
from tilesweep.sweep.sweep import ProblemBudget
from tilesweep.workloads.workload import Usage

# With this many, the search is on average within 1% of the best.
_ENOUGH = 16


def share_budget(
    usages: Mapping[Problem, Usage], budget: int, chip: Processor
) -> dict[Problem, ProblemBudget]:
    """Return each problem's budget. The one that takes most time gets all of `budget`.

    The others get the square root of their share of that, since each further try gains less.
    """
    profiled = all(usage.profile_us for usage in usages.values())
    times_us = {
        problem: usage.count * ((profiled and usage.profile_us) or _least_us(problem, chip))
        for problem, usage in usages.items()
    }
    most_us = max(times_us.values())
    least = max(min(math.ceil(budget / 2), _ENOUGH), budget // 4)
    budgets = {p: max(round(budget * math.sqrt(us / most_us)), least) for p, us in times_us.items()}
    smallest = min(budgets.values())
    return {problem: ProblemBudget(own, own / smallest) for problem, own in budgets.items()}


def _least_us(problem: Problem, chip: Processor) -> float:
    """Return a problem's time by the roofline, which needs no kernel."""
    computing = problem.flops / 2 / (chip.cores * chip.macs_per_cycle(problem.kind.dtype))
    moving = (problem.read_bytes + problem.output_bytes) / chip.hbm_bytes_per_cycle
    return chip.launch_us + max(computing, moving) / chip.clock_mhz
