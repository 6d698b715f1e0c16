"""A kernel with its family and a problem, and whether it can run that problem."""

from dataclasses import dataclass

from tilesweep.core.kernel import Kernel
from tilesweep.core.problem import Problem
from tilesweep.families.enumeration import broken_on
from tilesweep.families.family import Family
from tilesweep.hardware.processor import Processor


@dataclass(frozen=True)
class KernelOnProblem:
    family: Family
    kernel: Kernel
    problem: Problem

    def faults(self, chip: Processor) -> list[str]:
        """Say why the kernel can't run the problem. The list is empty if it can."""
        family, tile = self.family, self.kernel.axes
        if chip.arch not in family.archs:
            return [f"{family.name} is for {family.where}"]
        rules = broken_on(family, tile, self.problem, chip)
        faults = [
            f"{each.name}: {each.rule} ({', '.join(f'{x}={tile[x]}' for x in each.axes)})"
            for each in rules
        ]
        refusal = family.why_not(self.problem)
        return [*faults, f"{family.name} refuses the problem: {refusal}"] if refusal else faults
