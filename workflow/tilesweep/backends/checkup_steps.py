"""The doctor's steps with an empty kernel. The first that fails says what to try.

They are compile, link, load, launch, time and cold. None uses a cached kernel or time.
"""

import re
import shlex
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tilesweep.backends.base import Finding
from tilesweep.core.status import L2Cache, Status
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.leases import try_lease
from tilesweep.measure.cards.supervisor import Step, Supervisor
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError
from tilesweep.toolchain.flags import FlagEdits, options_in
from tilesweep.toolchain.toolchain import Toolchain

Advice = Mapping[str, str]
"""What to try when a step fails, by the step's name."""

_VERBS: dict[Step, str] = {"load": "load", "launch": "run", "time": "get a time"}
_STANDARD_HEADER = re.compile(r"'(c[a-z]+|type_traits|utility|bits/.*)' file not found")
_WITHOUT_FLUSH = "Set l2_cache=warm to time without it."


def check_building(
    source: Path,
    toolchain: Toolchain,
    edits: FlagEdits,
    link: Sequence[Path],
    cache: Cache,
    advice: Advice,
) -> Generator[Finding, None, Path | None]:
    """Compile and link the empty kernel, and return its library if both work."""
    name = toolchain.compiler.name
    compiled = Finding("ok", "compile", f"{name} compiles an empty kernel")
    try:
        library = toolchain.build([source], link, cache).library
    except CompileError as error:
        step = "link" if error.in_link else "compile"
        if error.in_link:
            yield compiled
        fix = _fix_for(error, toolchain, edits) or advice[step]
        said = str(error).rstrip(".")
        yield Finding("FAIL", step, f"{name} can't {step} an empty kernel: {said}. {fix}")
        return None
    yield compiled
    yield Finding("ok", "link", f"{name} links it")
    return cache.library_path(library)


def _fix_for(error: CompileError, toolchain: Toolchain, edits: FlagEdits) -> str | None:
    """Return advice for an error whose text shows its cause."""
    words = toolchain.link.words if error.in_link and toolchain.link else toolchain.flags
    for option in options_in(words):
        # As clang and nvcc quote a flag or its value, and as a linker names a library.
        named = "|".join(map(re.escape, (option[-1], " ".join(option))))
        if re.search(rf"(?:'|find |find library )(?:{named})(?:'|:|$)", error.output, re.M):
            if option in edits.added:
                return f"Take {shlex.join(option)} out of add_flags."
            removed = shlex.join(word for each in (*edits.removed, option) for word in each)
            return f"Try remove_flags={shlex.quote(removed)}"
    if _STANDARD_HEADER.search(error.output):
        return (
            "It finds no C++ standard library. Install g++, or add its headers with add_flags=-I."
        )
    return None


def check_running(
    library: Path, context: DeviceContext, chip: Processor, cache: Cache, advice: Advice
) -> Generator[Finding, None, bool]:
    """Load, launch and time the empty kernel on free cards. Return whether one passed all."""
    failed: list[list[Finding]] = []
    for card in (each for each in context.device.cards if each.id in context.device.free):
        if not (lease := try_lease(card.lock)):
            continue
        with lease:
            findings = list(_try_steps(library, context, card, chip, cache, advice))
        if findings[-1].level != "FAIL":
            # A sweep sets a card aside that fails, and goes on.
            yield from (replace(each[-1], level="note") for each in failed)
            yield from findings
            return True
        failed.append(findings)
    if failed:
        yield from failed[0]
        yield from (each[-1] for each in failed[1:] if each[-1].subject != failed[0][-1].subject)
    else:
        yield Finding("FAIL", "cards", "Other sweeps have taken the free cards. Try again later.")
    return False


def _try_steps(
    library: Path, context: DeviceContext, card: Card, chip: Processor, cache: Cache, advice: Advice
) -> Iterator[Finding]:
    """Yield each step's finding, up to the first failure. Only the last step flushes L2."""

    def supervise(context: DeviceContext) -> Supervisor:
        return Supervisor(context, cache, chip, seed=0, card=card)

    where = f"card {card.number}"
    with supervise(
        replace(context, device=replace(context.device, l2_cache=L2Cache.WARM))
    ) as supervisor:
        for step, verb in _VERBS.items():
            result = supervisor.try_step(step, library)
            if result.status is not Status.OK:
                what = f"an empty kernel doesn't {verb}: {result.detail.rstrip('.')}"
                yield Finding("FAIL", step, f"{where} failed: {what}. {advice[step]}")
                return
            done = f"{result.time_us:.2f} us by events" if step == "time" else f"It {verb}s"
            yield Finding("ok", step, f"{done} on {where}")
    if context.device.l2_cache is L2Cache.WARM:
        return
    # A sweep does without the reader where that alone fails, so it has a check of its own.
    with supervise(
        replace(context, runtime=replace(context.runtime, l2_reader=None))
    ) as supervisor:
        result = supervisor.try_step("time", library)
    if result.status is not Status.OK:
        what = f"L2 can't be flushed: {result.detail.rstrip('.')}"
        yield Finding("FAIL", "cold", f"{where} failed: {what}. {_WITHOUT_FLUSH}")
    elif result.detail:
        effect = "so times may include writing the flush's own data back"
        yield Finding("note", "cold", f"In the flush of L2 {result.detail}, {effect}.")
