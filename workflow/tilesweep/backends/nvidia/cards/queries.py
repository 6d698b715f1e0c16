"""The child process that asks NVIDIA's driver, so that no job loads it or hangs in it.

It makes no context, so it is on no card. inventory.py starts it and reads its answer.
"""

import contextlib
import ctypes
import json
import sys
import time
from ctypes import byref, c_char_p, c_int, c_size_t
from typing import Any

import pynvml

from tilesweep.backends.nvidia.cards import nvml

# Of cuda.h's CU_DEVICE_ATTRIBUTE_*.
ATTRIBUTES = {
    "clock_rate": 13,
    "multiprocessor_count": 16,
    "memory_clock_rate": 36,
    "global_memory_bus_width": 37,
    "l2_cache_size": 38,
    "compute_capability_major": 75,
    "compute_capability_minor": 76,
}

# Below these, a card counts as unused. An idle one, or a MIG instance, has some memory in use.
_LEAST_UNLISTED_MB, _LEAST_BUSY_PERCENT = 256, 5
_POLL_S = 0.05


class _Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")

    def call(self, name: str, *arguments: object) -> None:
        if code := self.library[name](*arguments):
            text = c_char_p()
            self.library.cuGetErrorString(code, byref(text))
            raise OSError(f"{(text.value or b'it failed').decode()} (error {code})")

    def number(self, name: str, *arguments: object) -> int:
        value = c_int()
        self.call(name, byref(value), *arguments)
        return value.value

    def describe(self, ordinal: int) -> dict[str, Any]:
        device = self.number("cuDeviceGet", ordinal)
        name, uuid, size = ctypes.create_string_buffer(256), (ctypes.c_ubyte * 16)(), c_size_t()
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDeviceGetUuid_v2", uuid, device)
        self.call("cuDeviceTotalMem_v2", byref(size), device)
        digits = bytes(uuid).hex()
        groups = digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]
        return {"name": name.value.decode(), "uuid": "-".join(groups), "memory": size.value} | {
            key: self.number("cuDeviceGetAttribute", code, device)
            for key, code in ATTRIBUTES.items()
        }


def _inventory() -> dict[str, Any]:
    driver = _Driver()
    driver.call("cuInit", 0)
    cards = [driver.describe(ordinal) for ordinal in range(driver.number("cuDeviceGetCount"))]
    if not cards:
        raise OSError("it lists none")
    return {
        "cuda": driver.number("cuDriverGetVersion"),
        "cards": cards,
        "emulated": hasattr(driver.library, "emuStandsIn"),
    }


def _look(settle_s: float, uuids: list[str]) -> dict[str, Any]:
    pynvml.nvmlInit()
    deadline = time.monotonic() + settle_s

    def look_at(uuid: str) -> dict[str, Any]:
        try:
            card = nvml.find_card(uuid)
            processes = nvml.processes(card)
        except nvml.CARD_IS_LOST:
            return {"health": "Critical"}
        seen = {"health": "OK", "processes": processes}
        # In a container, NVML omits the processes of others. It omits a display server too.
        if nvml.has_display(card):
            return seen
        busy_percent = 0 if processes else _settled_busy_percent(card, deadline)
        return seen | {"unlisted_mb": _unlisted_mb(card), "busy_percent": busy_percent}

    return {
        "driver": pynvml.nvmlSystemGetDriverVersion(),
        "devices": [look_at(uuid) for uuid in uuids],
    }


def _unlisted_mb(card: nvml.Handle) -> int:
    with contextlib.suppress(pynvml.NVMLError):
        if (unlisted_mb := nvml.unlisted_bytes(card) >> 20) >= _LEAST_UNLISTED_MB:
            return unlisted_mb
    return 0


def _settled_busy_percent(card: nvml.Handle, deadline: float) -> int:
    """Return the card's utilisation if it stays up until the deadline, or else 0.

    At first it may show our own last kernels, or the driver clearing memory as it starts.
    """
    with contextlib.suppress(pynvml.NVMLError):
        while (
            percent := int(pynvml.nvmlDeviceGetUtilizationRates(card).gpu)
        ) >= _LEAST_BUSY_PERCENT:
            if time.monotonic() >= deadline:
                return percent
            time.sleep(_POLL_S)
    return 0


def main() -> None:
    question, *words = sys.argv[1:]
    try:
        answer = _look(float(words[0]), words[1:]) if question == "look" else _inventory()
    except (OSError, AttributeError, pynvml.NVMLError) as error:
        sys.exit(str(error))
    # On a line of its own, after anything that the driver has printed.
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main()
