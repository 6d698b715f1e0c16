"""Each kernel's stages and flags: from its axes where its family has them, or else the family's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tilesweep.core.problem import DType, Problem
from tilesweep.families.family import Family, Schedule
from tilesweep.families.tile_use import Floats, axis, for_all
from tilesweep.hardware.chip import Chip


@dataclass(frozen=True)
class Design:
    """An array has one value for all kernels, or one for each."""

    l1_stages: Floats
    l0_stages: Floats
    """The fewer of L0A's and L0B's."""
    l0c_stages: Floats
    unit_flag: Floats
    """1 or 0."""
    shuffle_k: Floats
    """1 or 0."""
    padding: Floats
    """1 or 0: whether it pads the operands that its family may pad."""
    scale_steps: Floats
    """The steps of K whose block scales it loads at once."""
    unusual: Floats
    """How many of its options have other than their usual value."""


def design_of(kernels: pd.DataFrame, problem: Problem, chip: Chip, family: Family) -> Design:
    """`kernels` has the axes that the model reads, and maybe other families' too."""
    own = kernels.columns if family.as_tile else family.wide.axes

    def option(name: str, usual: float) -> Floats:
        usual = family.options.get(name, usual)
        has_it = name in own and name in kernels
        return axis(kernels, name, usual) if has_it else for_all(usual)

    # With CATLASS's int8 on A2, the unit flag would stay set.
    flag_works = not family.library or (problem.kind.dtype, chip.core_version) != (DType.INT8, 2201)
    l0c_stages = 2 if family.schedule is Schedule.SINGLE_CORE_SPLIT_K else 1
    # A translation may give one number for both.
    l0_stages = option("l0_stages", np.inf if {"l0a_stages", "l0b_stages"} <= set(own) else 2)
    for name in ("l0a_stages", "l0b_stages"):
        l0_stages = np.minimum(l0_stages, option(name, np.inf))
    differs = (option(name, usual) != usual for name, usual in family.options.items())
    return Design(
        l1_stages=np.maximum(option("l1_stages", 2), 1),
        l0_stages=np.maximum(l0_stages, 1),
        l0c_stages=np.maximum(option("l0c_stages", l0c_stages), 1),
        unit_flag=np.minimum(option("unit_flag", family.unit_flag), flag_works),
        shuffle_k=np.minimum(option("shuffle_k", family.shuffles_k), 1),
        padding=np.minimum(option("padding", 1), 1),
        scale_steps=np.maximum(option("scale_steps", 1), 1),
        unusual=sum(differs, np.zeros(1)),
    )
