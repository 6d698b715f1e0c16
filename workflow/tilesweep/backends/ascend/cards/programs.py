"""Running a user's whole program on an NPU, with native/program/timer.cpp preloaded."""

import shutil

from tilesweep.backends.ascend.toolchain.cann import Cann
from tilesweep.backends.ascend.toolchain.npu import EMPTY_KERNEL, build_for_host
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import Measurement
from tilesweep.core.paths import NATIVE
from tilesweep.core.status import Status, Timer
from tilesweep.measure.cards.device import DeviceContext, Launches, ProgramStart
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import build_kernels
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain

_TIMER = NATIVE / "program" / "timer.cpp"
_LOG = "launches"


def build_helpers(
    context: DeviceContext, cann: Cann, host: Compiler, kernels: Toolchain, cache: Cache
) -> dict[str, str]:
    """Build the timer, and the empty kernel with which it finds the end of the task log."""
    if context.timer is not Timer.MSPTI:
        raise UserError(
            "A program's launches are timed from the card's task log, which needs MSPTI: "
            f"{context.remarks.get('why_not_mspti')}. To tune without a card, set device=emulator."
        )
    builds = {
        "timer": build_for_host(_TIMER, ("mspti", "ascendcl", "runtime", "dl"), host, cann, cache),
        "empty": build_kernels([EMPTY_KERNEL], kernels, [], cache)[EMPTY_KERNEL],
    }
    for build in builds.values():
        if not build.library:
            raise UserError(f"The timer of programs doesn't build with this CANN: {build.error}")
    return {name: str(build.library) for name, build in builds.items()}


def command_for(start: ProgramStart, base: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return a program's command, and `base` with what has it timed on the leased card alone."""
    assert start.worker.card
    program, timer = start.scratch / "program", start.scratch / "libtilesweep_timer.so"
    shutil.copyfile(start.executable, program)
    program.chmod(0o700)
    # By a plain name, since $LD_PRELOAD can't hold a path with a space.
    timer.symlink_to(start.helpers["timer"])
    return [str(program)], base | {
        "ASCEND_RT_VISIBLE_DEVICES": str(start.worker.card.logical_id),
        "LD_LIBRARY_PATH": f"{start.scratch}:{base['LD_LIBRARY_PATH']}",
        "LD_PRELOAD": f"{timer.name} {base['LD_PRELOAD']}",
        "TILESWEEP_TIMER_LOG": str(start.scratch / _LOG),
        "TILESWEEP_EMPTY_KERNEL": str(start.helpers["empty"]),
        "TILESWEEP_FILL": str(start.fill),
    }


def read_launches(start: ProgramStart) -> Launches:
    log = start.scratch / _LOG
    words = log.read_text().split() if log.exists() else []
    times_us = [float(word) for word in words if word not in ("begin", "end")]
    why = None
    if words.count("begin") != words.count("end"):
        why = "the card's task log was not whole when it ended; stop other profilers"
    elif not all(time_us > 0 for time_us in times_us):
        why = f"the timer reported {min(times_us)} us"
    return Launches(times_us, timer_fault=Measurement(Status.DEVICE_FAULT, why) if why else None)
