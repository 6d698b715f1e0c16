"""Which families, types, layouts and tiles the settings ask for."""

import fnmatch
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from tilesweep.core.errors import UserError, suggest
from tilesweep.core.problem import DType, Layout, Op
from tilesweep.core.settings import Settings, SpaceSetting
from tilesweep.families.enumeration import Tiles, enumerate_tiles
from tilesweep.families.family import Family, Space, Target
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import Chip
from tilesweep.pipeline.sweep import Variant


@dataclass(frozen=True)
class Selected:
    variant: Variant
    tiles: Tiles


def select_variants(settings: Settings, chip: Chip) -> list[Variant]:
    """Raises UserError for any op, dtype or layout that was asked for and that no family has."""
    families = _select_families(settings, chip)
    variants = []
    for op in dict.fromkeys(family.op for family in families):
        offered = [
            variant
            for family in families
            if family.op is op
            for variant in _offered_by(family, settings.space)
        ]
        own_defaults = settings.space == "mstuner"
        dtypes: Sequence[DType | None] = settings.dtype or [
            None if own_defaults else op.usual_dtype
        ]
        layouts: Sequence[Layout | None] = settings.layout or [
            None if own_defaults else op.usual_layout
        ]
        for dtype, layout in itertools.product(dtypes, layouts):
            matching = [
                variant
                for variant in offered
                if dtype in (None, variant.dtype) and layout in (None, variant.layout)
            ]
            variants += matching
            # With no op named, a dtype or layout picks among the ops.
            if not matching and (settings.op or settings.shapes or settings.families):
                raise _unsupported(op, dtype, layout, offered)
    _check_all_reached(settings, families, variants)
    return list(dict.fromkeys(variants))


def enumerate_variants(
    variants: Sequence[Variant], space: SpaceSetting, chip: Chip
) -> list[Selected]:
    """Leaves out variants with no legal tile. Raises UserError if a problem is left with none."""
    tiles: dict[tuple[str, DType], Tiles] = {}
    for variant in variants:
        if (variant.family, variant.dtype) not in tiles:
            family, target = all_families()[variant.family], Target(chip, variant.dtype)
            found = enumerate_tiles(family, _space_of(family, space), target)
            tiles[variant.family, variant.dtype] = found
    everything = [Selected(variant, tiles[variant.family, variant.dtype]) for variant in variants]
    selected = [each for each in everything if len(each.tiles)]
    served = {each.variant.kind for each in selected}
    for each in everything:
        if each.variant.kind not in served:
            removals = "".join(
                f"\n  {constraint.name} removed {count:,}: {constraint.rule}"
                for constraint, count in each.tiles.removed.items()
                if count
            )
            raise UserError(
                f"space matches no legal {each.variant.dtype} tile of {each.variant.family} "
                f"on {chip.name}:{removals}"
            )
    return selected


def _select_families(settings: Settings, chip: Chip) -> list[Family]:
    of_arch = {name: each for name, each in all_families().items() if chip.arch in each.archs}
    families = (
        _match(settings.families, of_arch, chip) if settings.families else [*of_arch.values()]
    )

    ops = settings.op or ([Op.GEMM] if settings.shapes and not settings.families else [])
    for op in ops:
        if not any(family.op is op for family in families):
            offered = ", ".join(dict.fromkeys(family.op for family in families))
            raise UserError(f"No selected family on {chip.arch} has op={op}. They have: {offered}.")
    families = [family for family in families if not ops or family.op in ops]

    if settings.space == "mstuner":
        for family in families:
            if not family.mstuner and family.name in (settings.families or ()):
                raise UserError(f"msTuner has no {family.name}. Drop space=mstuner, or the family.")
        if not (families := [family for family in families if family.mstuner]):
            raise UserError("space=mstuner has none of these families. Drop it, or name others.")
    elif not settings.families:
        # Families that can only be enumerated come in when they are all that an op has.
        buildable = [family for family in families if family.template]
        covered = {family.op for family in buildable}
        uncovered = [op for op in ops if op not in covered]
        families = buildable + [family for family in families if family.op in uncovered] or families
    return families


def _match(patterns: Sequence[str], of_arch: dict[str, Family], chip: Chip) -> list[Family]:
    names: set[str] = set()
    for pattern in patterns:
        matches = fnmatch.filter(of_arch, pattern)
        if not matches:
            elsewhere = fnmatch.filter(all_families(), pattern)
            hint = (
                f"It needs arch={all_families()[elsewhere[0]].archs[0]}."
                if elsewhere
                else suggest(pattern, of_arch)
            )
            raise UserError(f"families: {pattern!r} matches no family of {chip.arch}. {hint}")
        names.update(matches)
    return [family for name, family in of_arch.items() if name in names]


def _offered_by(family: Family, space: SpaceSetting) -> list[Variant]:
    if space == "mstuner":
        assert family.mstuner
        return [Variant(family.name, family.op, family.mstuner.dtype, family.mstuner.layout)]
    pairs = itertools.product(family.dtypes, family.layouts)
    return [Variant(family.name, family.op, dtype, layout) for dtype, layout in pairs]


def _check_all_reached(
    settings: Settings, families: Sequence[Family], variants: Sequence[Variant]
) -> None:
    dtypes: Sequence[DType | None] = settings.dtype or [None]
    layouts: Sequence[Layout | None] = settings.layout or [None]
    for dtype, layout in itertools.product(dtypes, layouts):
        if not any(dtype in (None, v.dtype) and layout in (None, v.layout) for v in variants):
            offered = [each for family in families for each in _offered_by(family, settings.space)]
            raise _unsupported(None, dtype, layout, offered)


def _unsupported(
    op: Op | None, dtype: DType | None, layout: Layout | None, offered: Sequence[Variant]
) -> UserError:
    asked = {"op": op, "dtype": dtype, "layout": layout}
    pairs = dict.fromkeys(f"{variant.dtype} {variant.layout}" for variant in offered)
    return UserError(
        f"No selected family supports {' '.join(f'{k}={v}' for k, v in asked.items() if v)} "
        f"in this space. They have: {', '.join(pairs)}."
    )


def _space_of(family: Family, setting: SpaceSetting) -> Space:
    if setting == "mstuner":
        assert family.mstuner
        return family.mstuner.space
    if setting == "wide":
        return family.wide
    for axis in setting:
        if axis not in family.wide.axes:
            raise UserError(f"space: unknown axis {axis!r}. {suggest(axis, family.wide.axes)}")
    # A user who lists the values of all of a pruning rule's axes means those values.
    pruning = tuple(rule for rule in family.wide.pruning if not setting.keys() >= set(rule.axes))
    return Space({**family.wide.axes, **setting}, pruning)
