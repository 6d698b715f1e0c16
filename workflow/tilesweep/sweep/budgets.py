"""Sharing the search among a workload's problems, by the time that each takes."""

import math
from collections.abc import Mapping

from tilesweep.core.m_range import MOST_ROWS
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.hardware.processor import Processor
from tilesweep.sweep.ranges import problem_at
from tilesweep.sweep.scope import Scope
from tilesweep.sweep.sweep import ProblemBudget, RangeTask, Task
from tilesweep.workloads.workload import Usage

# With this many, the search is on average within 1% of the best.
_ENOUGH = 16
# So many times a range's budget go to its anchors. With no prior, only they find its kernels.
_FOR_ANCHORS = {"model": 1.4, "none": 4}


def plan_tasks(
    scope: Scope, settings: Settings, may_sample: bool
) -> tuple[list[Task], list[RangeTask]]:
    """Return each problem and each range with its budget."""
    tops = {m_range: problem_at(m_range, m_range.m_to, settings.seed) for m_range in scope.anchors}
    anchors = {problem for own in scope.anchors.values() for problem in own}
    usages = {problem: x for problem, x in scope.usages.items() if problem not in anchors}
    usages |= {top: Usage(m_range.count) for m_range, top in tops.items()}
    budgets = dict.fromkeys(usages, ProblemBudget(settings.budget))
    if scope.workload:
        budgets = share_budget(usages, settings.budget, scope.chip)

    indices = {problem: index for index, problem in enumerate(scope.usages)}
    ranges = []
    for position, (m_range, own) in enumerate(scope.anchors.items()):
        whole = budgets[tops[m_range]].kernels
        each = max(round(whole * _FOR_ANCHORS[settings.prior] / len(own)), 1)
        budgets |= dict.fromkeys(own, ProblemBudget(min(each, whole)))
        by_m = {problem.shape.m: indices[problem] for problem in own}
        ranges.append(RangeTask(m_range, by_m, len(indices) + position * MOST_ROWS, whole))
    return [Task.of(p, usage, budgets[p], may_sample) for p, usage in scope.usages.items()], ranges


def share_budget(
    usages: Mapping[Problem, Usage], budget: int, chip: Processor
) -> dict[Problem, ProblemBudget]:
    """Return each problem's budget. The one that takes most time gets all of `budget`.

    The others get the square root of their share of that, since each further try gains less.
    """
    profiled = all(usage.profile_us for usage in usages.values())
    times_us = {
        problem: usage.count * ((profiled and usage.profile_us) or roofline_us(problem, chip))
        for problem, usage in usages.items()
    }
    most_us = max(times_us.values())
    least = max(min(math.ceil(budget / 2), _ENOUGH), budget // 4)
    budgets = {p: max(round(budget * math.sqrt(us / most_us)), least) for p, us in times_us.items()}
    smallest = min(budgets.values())
    return {problem: ProblemBudget(own, own / smallest) for problem, own in budgets.items()}


def roofline_us(problem: Problem, chip: Processor) -> float:
    """Return a problem's time by the roofline, which needs no kernel."""
    computing = problem.flops / 2 / (chip.cores * chip.macs_per_cycle(problem.kind.dtype))
    moving = (problem.read_bytes + problem.output_bytes) / chip.hbm_bytes_per_cycle
    return chip.launch_us + max(computing, moving) / chip.clock_mhz
