"""Sharing the search among a workload's problems, by the time that each takes."""

import math
from collections.abc import Mapping

from tilesweep.core.m_range import MOST_ROWS, MRange
from tilesweep.core.problem import Problem
from tilesweep.core.settings import Settings
from tilesweep.hardware.processor import Processor
from tilesweep.sweep.ranges import gather_ranges, problem_at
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
    budgets: dict[Problem | MRange, ProblemBudget] = {}
    if scope.workload:
        # Among the whole workload, also in a part. A range counts as its largest problem.
        usages = gather_ranges(scope.workload.usages)
        tops = {
            x: problem_at(x, x.m_to, settings.seed) if isinstance(x, MRange) else x for x in usages
        }
        shared = share_budget({tops[x]: usages[x] for x in usages}, settings.budget, scope.chip)
        budgets = {each: shared[top] for each, top in tops.items()}

    usual = ProblemBudget(settings.budget)
    indices = {problem: index for index, problem in enumerate(scope.usages)}
    ranges = []
    for position, (m_range, own) in enumerate(scope.anchors.items()):
        whole = budgets.get(m_range, usual).kernels
        each = max(round(whole * _FOR_ANCHORS[settings.prior] / len(own)), 1)
        budgets |= dict.fromkeys(own, ProblemBudget(min(each, whole)))
        by_m = {problem.shape.m: indices[problem] for problem in own}
        ranges.append(RangeTask(m_range, by_m, len(indices) + position * MOST_ROWS, whole))
    tasks = [Task.of(p, x, budgets.get(p, usual), may_sample) for p, x in scope.usages.items()]
    return tasks, ranges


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
