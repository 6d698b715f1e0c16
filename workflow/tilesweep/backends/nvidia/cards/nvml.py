"""Reading a card's processes, memory and clocks from NVML, the library behind nvidia-smi.

Call `pynvml.nvmlInit` first. A failure raises `pynvml.NVMLError`, as does a function that the
driver is too old to have. The lists of processes do so only under their `_v3` names.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

import pynvml

Handle: TypeAlias = Any

CARD_IS_LOST = (pynvml.NVMLError_GpuIsLost, pynvml.NVMLError_ResetRequired)

# Not the power limit: a GPU under load is meant to run at it.
_SLOWDOWNS = {
    pynvml.nvmlClocksEventReasonHwThermalSlowdown: "a thermal slowdown",
    pynvml.nvmlClocksEventReasonSwThermalSlowdown: "a thermal slowdown",
    pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown: "its power supply's brake",
    pynvml.nvmlClocksEventReasonHwSlowdown: "a hardware slowdown",
}
# nvidia-cuda-mps-server, of which Linux may keep only 15 characters.
_MPS_SERVER = "nvidia-cuda-mps"


def find_card(uuid: str) -> Handle:
    """Return the card or the MIG instance with a UUID from CUDA, which doesn't say which it is."""
    try:
        return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
    except (pynvml.NVMLError_NotFound, pynvml.NVMLError_InvalidArgument):
        return pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{uuid}")


def whole_card(card: Handle) -> Handle:
    """Return the card that a MIG instance is part of, which has its clocks, or else `card`."""
    return _optional(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, card) or card


def processes(card: Handle) -> dict[int, str]:
    """Return the names of the processes that compute on a card, by their ids.

    MPS's clients count and its server doesn't, since it outlives them, our workers included.
    Nor does a process that only draws, such as a display server.
    """
    names = {each.pid: _process_name(each.pid) for each in _computing(card)}
    return {pid: name for pid, name in names.items() if not name.startswith(_MPS_SERVER)}


def unlisted_bytes(card: Handle) -> int:
    """Return the memory in use that no listed process holds, or 0 if that can't be told."""
    drawing = _optional(pynvml.nvmlDeviceGetGraphicsRunningProcesses_v3, card) or []
    # A process may be in two lists. Where its share is not known, that is 0 or None.
    listed = {(each.pid, each.usedGpuMemory) for each in _computing(card) + drawing}
    shares = [used for _, used in listed]
    # Version 1 would count what the driver reserves as used.
    memory = pynvml.nvmlDeviceGetMemoryInfo(card, pynvml.nvmlMemory_v2)
    return max(0, int(memory.used - sum(shares))) if all(shares) else 0


def has_display(card: Handle) -> bool:
    return bool(_optional(pynvml.nvmlDeviceGetDisplayActive, card))


def memory_clock_mhz(card: Handle) -> int | None:
    mhz: int | None = _optional(pynvml.nvmlDeviceGetClockInfo, card, pynvml.NVML_CLOCK_MEM)
    return mhz


def power_limit_w(card: Handle) -> int | None:
    """Return the limit in force, whether nvidia-smi or the server's controller set it."""
    milliwatts = _optional(pynvml.nvmlDeviceGetEnforcedPowerLimit, card)
    return None if milliwatts is None else round(milliwatts / 1000)


def slowdown(card: Handle) -> str | None:
    """Return what holds the clock down, if that is anything unusual."""
    try:
        reasons = pynvml.nvmlDeviceGetCurrentClocksEventReasons(card)
    except pynvml.NVMLError_FunctionNotFound:  # Older drivers have it under another name.
        reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(card)
    return next((words for bit, words in _SLOWDOWNS.items() if reasons & bit), None)


def _computing(card: Handle) -> list[Any]:
    mps_clients = _optional(pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v3, card) or []
    return [*pynvml.nvmlDeviceGetComputeRunningProcesses_v3(card), *mps_clients]


def _process_name(pid: int) -> str:
    try:
        path: str = _optional(pynvml.nvmlSystemGetProcessName, pid) or ""
    except UnicodeDecodeError as error:  # pynvml takes every path for UTF-8.
        path = error.object.decode(errors="replace")
    return path.rpartition("/")[2][:40]


def _optional(query: Callable[..., Any], *arguments: object) -> Any:
    """Return a query's answer, or None if this driver or card has none."""
    with contextlib.suppress(pynvml.NVMLError):
        return query(*arguments)
    return None
