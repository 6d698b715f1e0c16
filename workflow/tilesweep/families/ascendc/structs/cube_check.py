"""Judging a user's `TCubeTiling`: what it breaks, and what no public source settles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tilesweep.families.ascendc.structs.cube import FIELDS, MatmulUsage, Template
from tilesweep.families.ascendc.structs.cube_modes import MODE_RULES, MX_BLOCK, MX_RESERVED_BITS
from tilesweep.families.ascendc.structs.cube_rules import RANGES, RULES
from tilesweep.families.ascendc.structs.cube_subject import ORIGINAL, SINGLE_CORE, Calls, UserTiling
from tilesweep.families.rounding import cdiv
from tilesweep.hardware.chip import Chip

Fault = tuple[str, str]
"""A rule's name, and how it is broken."""
Fields = dict[str, int]

NEEDED = tuple(r.fields[0] for r in RANGES if r.fields[0] not in ("isBias", "iterateOrder"))
"""The fields for which 0 is no default."""

# They describe how the host shares out the work, which a core's own shapes don't change.
_OF_THE_WHOLE = (
    *("core_blocks", "split_k_blocks", "whole_k", "basic_block_edge_m", "basic_block_edge_n"),
    *("mx_factor_ka", "mx_factor_kb", "mx_factor_m", "mx_factor_n"),
)
_OVERHANGS = ("single_core_m", "single_core_n")


@dataclass(frozen=True)
class TilingVerdict:
    faults: list[Fault]
    refusals: list[str]
    """Why it can't be called legal, even with no fault."""
    cautions: list[str]


def judge(subject: UserTiling) -> TilingVerdict:
    given = {name: 0 for name in FIELDS if name not in NEEDED} | dict(subject.tiling)
    given |= _configured_single_core(subject)
    usage, chip = subject.usage, subject.chip
    out_of_range = [r for r in RANGES if r.fields[0] in given and not r.holds(given, usage, chip)]
    # The rules that read a field out of its range are left out, since they may divide by it.
    tiling = {
        name: given[name] for name in given if all(name not in r.fields for r in out_of_range)
    }

    faults = [*_type_faults(subject, tiling), *_template_faults(subject, tiling)]
    faults += [(rule.name, rule.explain(given, usage, chip)) for rule in out_of_range]
    faults += (each for each in _broken(tiling, usage, chip) if not _is_mended(each, subject))
    whose = ("In sub-block 0" if subject.second_calls else "At run time", "In sub-block 1")
    known = set(faults)
    for where, calls in zip(whose, (subject.calls, subject.second_calls), strict=True):
        if calls:
            later = (each for each in _call_faults(tiling, calls, chip) if each not in known)
            faults += [(name, f"{where}: {text}") for name, text in later]
    cautions = list(_cautions(subject, tiling))
    if any(name in _OVERHANGS for name, _ in faults) and not subject.calls.tail:
        cautions.append("If the kernel shrinks the single-core shape with SetTail, give its tail.")
    return TilingVerdict(faults, list(_refusals(subject, given)), cautions)


def _configured_single_core(subject: UserTiling) -> Fields:
    shape = subject.config_single_core
    if subject.usage.template is Template.SPECIAL_BASIC_BLOCK and shape and all(shape):
        return dict(zip(SINGLE_CORE, shape, strict=True))
    return {}


def _is_mended(fault: Fault, subject: UserTiling) -> bool:
    """Return whether SetTail mends a single-core size that overhangs the matrix.

    AscendC's own tiler rounds a single-core size up past the matrix, and relies on SetTail.
    """
    if fault[0] not in _OVERHANGS:
        return False
    tails = (calls.tail for calls in (subject.calls, subject.second_calls) if calls)
    return all(tail and tail[_OVERHANGS.index(fault[0])] > 0 for tail in tails)


def _broken(tiling: Fields, usage: MatmulUsage, chip: Chip) -> list[Fault]:
    return [
        (rule.name, rule.explain(tiling, usage, chip))
        for rule in (*RULES, *MODE_RULES)
        if rule.applies(usage, chip)
        and tiling.keys() >= set(rule.fields)
        and not rule.holds(tiling, usage, chip)
    ]


def _type_faults(subject: UserTiling, tiling: Fields) -> Iterator[Fault]:
    dtype, arch, scales = subject.dtype, subject.chip.arch, subject.scales
    if arch not in dtype.archs:
        yield "dtype", f"{dtype.name} needs arch={' or '.join(dtype.archs)}. Here arch={arch}."
    if tiling.get("isBias") and subject.bias_dtype not in (types := dtype.bias_types(arch)):
        text = f"The bias for {dtype.name} must be {' or '.join(types)} on {arch}"
        yield "bias_dtype", f"{text}. Here it is {subject.bias_dtype}."
    if any(calls and calls.usage.trans_a for calls in (subject.calls, subject.second_calls)):
        if dtype.name == "int4":
            yield "int4_transposed", "An int4 A can't be transposed."
        if subject.usage.vector_a:
            yield "vector_transposed", "An A that is a vector can't be transposed."
    if dtype.mx and scales.trans_a and (scales.nz_a or subject.usage.vector_a):
        yield "mx_scale_a", "A's scales can't be transposed in the NZ or the vector format."
    if dtype.mx and scales.nz_b and not scales.trans_b:
        yield "mx_scale_b", "B's scales must be transposed in the NZ format."


def _template_faults(subject: UserTiling, tiling: Fields) -> Iterator[Fault]:
    usage, template = subject.usage, subject.usage.template
    here = f"Here it is {template}."
    if usage.mx and template not in (Template.NORM, Template.MDL):
        yield "mx_template", f"MX scales need the template norm or mdl. {here}"
    if usage.intra_block and template is not Template.NORM:
        yield "intra_block_template", f"Intra-block mode needs the template norm. {here}"
    if template is Template.IBSHARE and usage.shares_a == usage.shares_b:
        yield "ibshare_operand", "The template ibshare must share exactly one of A and B."
    if not usage.mixed and (template is Template.IBSHARE or usage.intra_block):
        yield "mixed", "IBShare and intra-block mode need a kernel whose vector cores call Matmul."
    if template.is_basic and subject.dtype.name.startswith("int"):
        yield "basic_block_dtype", f"The basic-block templates take no {subject.dtype.name}."
    for axis, size in zip("MNK", subject.config_base or (), strict=False):
        if (base := tiling.get(f"base{axis}", size)) != size:
            text = f"base{axis} must be MatmulConfig's basic{axis}, {size}. Here it is {base}."
            yield f"config_base_{axis.lower()}", text


def _call_faults(tiling: Fields, calls: Calls, chip: Chip) -> Iterator[Fault]:
    for name, size in zip(ORIGINAL, calls.org_shape or (), strict=False):
        if size <= 0:
            yield "org_shape", f"SetOrgShape's {name} must be positive. Here it is {size}."
    for axis, size in zip("MNK", calls.tail or (), strict=False):
        if size <= 0 and size != -1:
            yield "tail", f"SetTail's {axis} must be positive, or -1. Here it is {size}."
        most = tiling.get(f"singleCore{axis}", size)
        if calls.usage.template is Template.IBSHARE and size > most:
            text = f"With IBShare, SetTail's {axis} must be at most singleCore{axis}, {most}"
            yield "ibshare_tail", f"{text}. Here it is {size}."
    after = _shapes_after(tiling, calls)
    yield from (each for each in _broken(after, calls.usage, chip) if each[0] not in _OF_THE_WHOLE)
    kc, columns = calls.org_shape[4] if calls.org_shape else 0, after.get("singleCoreN", 1)
    if kc and kc < columns:
        text = f"SetOrgShape's Kc is C's row length, so it must be 0 or at least {columns}"
        yield "org_kc", f"{text}, the single-core N. Here it is {kc}."


def _shapes_after(tiling: Mapping[str, int], calls: Calls) -> Fields:
    """Return the tiling with the shapes that SetOrgShape and SetTail leave in it."""
    changes = [
        *zip(ORIGINAL, calls.org_shape or (), strict=False),
        *zip(SINGLE_CORE, calls.tail or (), strict=False),
    ]
    return dict(tiling) | {name: size for name, size in changes if size > 0}


def _refusals(subject: UserTiling, given: Fields) -> Iterator[str]:
    usage = subject.usage
    if missing := [name for name in NEEDED if name not in given]:
        yield f"It lacks {', '.join(missing)}, so the rules that read them were not checked."
    if given["BatchNum"] > 1 or any(given[name] for name in FIELDS if "LayoutInfo" in name):
        yield "BatchNum or a LayoutInfo field is set, and the rules of batches are not checked."
    if given["shareMode"] > 1:
        yield f"shareMode is {given['shareMode']}, and only what 0 and 1 do is confirmed."
    if usage.mx and usage.template is Template.MDL and given["mxTypePara"] & MX_RESERVED_BITS:
        yield "mxTypePara has bit 7, 15, 23 or 31 set, and what they do is unconfirmed."
    if not usage.in_global_memory:
        yield "A or B is not in global memory, and the space that it then takes is not checked."
    if (usage.shares_a or usage.shares_b) and usage.template is not Template.IBSHARE:
        yield f"How the template {usage.template} lays out a shared operand is unconfirmed."
    if subject.second_calls:
        first, second = (
            _shapes_after(given, subject.calls),
            _shapes_after(given, subject.second_calls),
        )
        if any(first.get(name) != second.get(name) for name in SINGLE_CORE[:2]):
            yield "The sub-blocks differ in M or N, and what their sum then is, is unconfirmed."


def _cautions(subject: UserTiling, tiling: Fields) -> Iterator[str]:
    usage = subject.usage
    if usage.intra_block:
        yield "AscendC has intra-block mode, but its reference says that no chip supports it."
    if usage.template.is_basic and usage.vector_a:
        yield "AscendC's checks allow basic blocks with a vector A, but its reference doesn't."
    scales = cdiv(_shapes_after(tiling, subject.calls).get("singleCoreK", 0), MX_BLOCK)
    if usage.mx and usage.in_global_memory and scales % 2:
        yield f"K has {scales} MX scales. Pad those of A and B with zeros to {scales + 1}."
