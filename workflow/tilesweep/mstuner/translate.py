"""Translates msTuner's flags to the config of a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op, Problem
from tilesweep.core.settings import Settings
from tilesweep.families.registry import all_families
from tilesweep.hardware.chip import find_chip
from tilesweep.mstuner.columns import tensors
from tilesweep.mstuner.flags import Flags
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.sweep.selection import select
from tilesweep.sweep.spaces import KernelSet, enumerate_selection
from tilesweep.sweep.sweep import Sweep
from tilesweep.workloads.groups import group_sizes

# The keys that msTuner's flags and its fixed space stand for.
_INSTEAD = {
    "shapes": "--m, --n and --k",
    "groups": "--group_count",
    "cards": "--device, or `tilesweep run` for several cards",
    **dict.fromkeys(("families", "kernels", "op"), "--kernels"),
    **dict.fromkeys(("dtype", "out_dtype", "layout"), "--A, --B and --C"),
    **dict.fromkeys(("space", "search", "budget", "family_dir"), "`tilesweep run`"),
}


@dataclass(frozen=True)
class Translation:
    config: dict[str, Any]
    skipped: dict[str, str]
    """Families that pass the filters and can't run the problem, and why."""

    def without(self, skipped: Mapping[str, str]) -> "Translation":
        families = [name for name in self.config["families"] if name not in skipped]
        return Translation(self.config | {"families": families}, {**self.skipped, **skipped})


def translate(flags: Flags, keys: Mapping[str, Any]) -> Translation:
    """Return the config for msTuner's flags and our own `keys`. It needs no compiler or CATLASS."""
    given = {key: value for key, value in keys.items() if value is not None}
    for key in given:
        if key in _INSTEAD:
            raise UserError(f"`tilesweep mstuner` doesn't take {key}=. Use {_INSTEAD[key]}.")
    config = {
        # Empty, so that an edited config/config.yaml doesn't set them either.
        **dict.fromkeys(_INSTEAD),
        "name": _default_name(flags),
        **given,
        "space": "mstuner",
        "search": "exhaustive",
        "kernels": flags.kernels or None,
        "cards": [flags.device],
    }
    settings = load_settings(config)
    if settings.device == "none":
        raise UserError("device=none times nothing. Use it with `tilesweep run space=mstuner`.")

    matching = _matching(flags, settings)
    config["families"] = sorted(each.family.name for each in matching)
    config["shapes"] = str(flags.shape)
    if any(each.family.op.grouped_axis for each in matching):
        config["groups"] = flags.group_count
    refusals = {each.family.name: _refusal(each, flags, settings.seed) for each in matching}
    skipped = {name: reason for name, reason in refusals.items() if reason}
    if len(skipped) == len(matching):
        reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise UserError(f"No kernel that passes the filters can run {flags.shape}. {reasons}.")
    return Translation(config, {}).without(skipped)


def fit_to_machine(translation: Translation) -> tuple[Translation, Sweep]:
    """Resolve the sweep, skipping families that can't run here, as when groups overflow memory."""
    config = translation.config
    try:
        return translation, resolve(load_settings(config))
    except UserError:
        obstacles = {name: _obstacle(config | {"families": [name]}) for name in config["families"]}
        if all(obstacles.values()):
            raise
    fitted = translation.without({name: why for name, why in obstacles.items() if why})
    return fitted, resolve(load_settings(fitted.config))


def _default_name(flags: Flags) -> str:
    """Name a sweep by its shape and card, since scripts loop over both and each needs a folder."""
    return f"mstuner-{flags.shape}" + (f"-device{flags.device}" if flags.device else "")


def _matching(flags: Flags, settings: Settings) -> list[KernelSet]:
    chip = find_chip(settings.arch, settings.soc)
    try:
        named = enumerate_selection(select(settings, chip), chip)
    except UserError as error:
        families = [each for each in all_families().values() if each.mstuner]
        elsewhere = [each for each in families if flags.kernels and flags.kernels in each.prefix]
        if elsewhere and chip.arch not in elsewhere[0].archs:
            raise UserError(f"{elsewhere[0].name} needs {elsewhere[0].where}.") from None
        raise UserError(str(error).replace("kernels:", "--kernels:", 1)) from None

    described = [tensors(each.variant.kind) for each in named]
    matching = [
        each
        for each, its_tensors in zip(named, described, strict=True)
        if flags.tensors.items() <= its_tensors.items()
    ]
    if not matching:
        offered = "; ".join(dict.fromkeys(map(_as_flags, described)))
        raise UserError(
            f"No kernel matches {_as_flags(flags.tensors)}. Those flags only filter, and these "
            f"kernels have: {offered}. `tilesweep run` tunes other types and layouts."
        )
    return matching


def _as_flags(filters: Mapping[str, str]) -> str:
    return " ".join(f"--{name}={text}" for name, text in filters.items())


def _refusal(selected: KernelSet, flags: Flags, seed: int) -> str | None:
    kind = selected.variant.kind
    if kind.op is Op.GROUPED_K and flags.group_count > flags.shape.k:
        return f"it divides K, so --group_count must be at most {flags.shape.k}"
    groups = group_sizes(kind.op, flags.shape, flags.group_count, seed)
    return selected.family.why_not(Problem(kind, flags.shape, groups))


def _obstacle(config: Mapping[str, Any]) -> str | None:
    try:
        resolve(load_settings(config))
    except UserError as error:
        return str(error).removeprefix("shapes: ").rstrip(".")
    return None
