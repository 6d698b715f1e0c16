"""`tilesweep explain`: what limits a kernel on a problem, or what makes it illegal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tilesweep.cli.arguments import gather_config
from tilesweep.core.errors import UserError, and_joined
from tilesweep.core.settings import Settings
from tilesweep.hardware.chip import Chip, find_chip
from tilesweep.hardware.constants import calibration_for
from tilesweep.model.explanation import Explanation, explain_time
from tilesweep.model.tiles import unseen_axes
from tilesweep.pipeline.clock import MAX_TRACED_INSTRUCTIONS, write_trace
from tilesweep.pipeline.resolve import load_settings, resolve
from tilesweep.pipeline.subjects import Subject, find_subjects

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


def explain_kernel(
    arguments: Sequence[str], configfiles: Sequence[Path], trace: Path | None
) -> bool:
    """Return whether every kernel is legal."""
    names = [each for each in arguments if "=" not in each]
    if len(names) > 1:
        raise UserError(f"Name one kernel, not {len(names)}. A key is written KEY=VALUE.")
    settings = load_settings(gather_config(configfiles, [x for x in arguments if "=" in x]))
    if settings.workload and not settings.shapes:
        raise UserError(
            "explain takes shapes=, with dtype= and layout=, and not workload=. "
            "'tilesweep workload FILE' lists the problems to choose from."
        )
    arch = find_chip(settings.arch).arch
    chip = find_chip(arch, settings.soc, calibration_for(settings.calibration, arch))
    subjects = find_subjects(names[0] if names else None, settings, chip)
    if trace and len(subjects) > 1:
        raise UserError(f"--trace takes one kernel and one problem, and there are {len(subjects)}.")
    if trace and (trace.is_dir() or trace.suffix.lower() != ".json"):
        raise UserError(f"Bad --trace {trace}: name a JSON file, such as trace.json.")

    print("\n\n".join("\n".join(_describe(each, chip)) for each in subjects))
    legal = not any(each.faults(chip) for each in subjects)
    if trace and legal:
        _trace(subjects[0], settings, trace)
    return legal


def _describe(subject: Subject, chip: Chip) -> Iterator[str]:
    problem = subject.problem
    yield f"{subject.kernel.name}\non {problem}, {chip.name}\n"
    if faults := subject.faults(chip):
        yield from (f"Illegal    {fault}" for fault in faults)
        return
    if blind_spot := unseen_axes(subject.family):
        yield f"Caution    {blind_spot}."
    found = explain_time(subject.kernel.axes, problem, chip, subject.family)
    limit, least_us = max(found.roofline_us.items(), key=lambda each: each[1])
    tflops = problem.flops / found.time_us / 1e6
    yield f"Predicted  {found.time_us:,.1f} us, {tflops:,.1f} TFLOPS. This is not a measurement."
    yield f"Bound by   {_binding(found)}"
    yield (
        f"Roofline   {_us(least_us)} us, set by {_RESOURCES[limit]}. "
        f"The kernel reaches {least_us / found.time_us:.1%} of that speed."
    )
    blocks = f"{found.blocks:,} block{'s' * (found.blocks > 1)}"
    yield f"Cores      {found.busy_cores} of {chip.cube_cores} at work. The busiest has {blocks}."
    burst = f"{chip.burst_bytes}-byte burst"
    if found.straddling:
        matrices = and_joined(found.straddling)
        yield f"Rows       of {matrices} start inside a {burst} and cross its end."
    if found.short_rows:
        yield f"Rows       of {and_joined(found.short_rows)} fill at most half of a {burst}."

    yield f"\n{'Resource':<22}{'Busy (us)':>11}{'Share':>7}"
    times_us = {_RESOURCES[name]: busy for name, busy in found.busy_us.items() if busy}
    for name, busy_us in (times_us | {"the launch": found.launch_us}).items():
        yield f"{name.removeprefix('the '):<22}{_us(busy_us):>11}{busy_us / found.time_us:>7.0%}"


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


def _us(time_us: float) -> str:
    return f"{time_us:,.1f}" if time_us >= 1 else f"{time_us:.2f}"


def _trace(subject: Subject, settings: Settings, path: Path) -> None:
    kernel = subject.kernel
    alone = {key: [value] for key, value in vars(kernel.kind).items()} | {
        "families": [kernel.family],
        "space": {axis: [size] for axis, size in kernel.axes.items()},
        # Only the emulator's clock runs, so neither a card nor the host's memory matters.
        "device": "none",
    }
    unused = dict.fromkeys(("kernels", "part", "previous"))
    sweep = resolve(settings.model_copy(update=alone | unused))
    traced = write_trace(sweep, kernel, subject.problem, path)
    cut = f" It has only the first {MAX_TRACED_INSTRUCTIONS:,} instructions." * traced.cut
    print(f"\nEmulated   {traced.time_us:,.1f} us. Open {path} in https://ui.perfetto.dev.{cut}")
