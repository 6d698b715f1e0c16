"""NVML, the library of NVIDIA's driver that nvidia-smi reads: clocks, health and processes."""

import contextlib
import ctypes
from ctypes import byref, c_char_p, c_uint, c_ulonglong, c_void_p

CLOCK_SM, CLOCK_MEM = 1, 2
ERROR_INVALID_ARGUMENT, ERROR_NOT_FOUND, ERROR_INSUFFICIENT_SIZE = 2, 6, 7
ERROR_GPU_IS_LOST, ERROR_RESET_REQUIRED = 15, 16
# Not the power limit (0x4): a GPU under load is meant to run at it.
SLOWDOWNS = {
    0x40: "a thermal slowdown",
    0x20: "a thermal slowdown",
    0x80: "its power supply's brake",
    0x08: "a hardware slowdown",
}

_TEXT_BYTES = 4096
_COMPUTING = "nvmlDeviceGetComputeRunningProcesses_v3"
_MPS_CLIENTS = "nvmlDeviceGetMPSComputeRunningProcesses_v3"
_DRAWING = "nvmlDeviceGetGraphicsRunningProcesses_v3"
# nvidia-cuda-mps-server, of which Linux may keep only 15 characters.
_MPS_SERVER = "nvidia-cuda-mps"


class Process(ctypes.Structure):
    """nvmlProcessInfo_t."""

    _fields_ = (
        ("pid", c_uint),
        ("usedGpuMemory", c_ulonglong),
        ("gpuInstanceId", c_uint),
        ("computeInstanceId", c_uint),
    )


class Memory(ctypes.Structure):
    """nvmlMemory_v2_t. Unlike the first version's, its `used` leaves out what the driver keeps."""

    _fields_ = (
        ("version", c_uint),
        ("total", c_ulonglong),
        ("reserved", c_ulonglong),
        ("free", c_ulonglong),
        ("used", c_ulonglong),
    )


class Utilization(ctypes.Structure):
    """nvmlUtilization_t."""

    _fields_ = (("gpu", c_uint), ("memory", c_uint))


MEMORY_VERSION = ctypes.sizeof(Memory) | 2 << 24


class NvmlError(OSError):
    def __init__(self, text: str, code: int = 0) -> None:
        super().__init__(text)
        self.code = code

    @property
    def card_is_lost(self) -> bool:
        return self.code in (ERROR_GPU_IS_LOST, ERROR_RESET_REQUIRED)


class Nvml:
    """Raises OSError where the driver has no NVML, and each method NvmlError."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libnvidia-ml.so.1")
        self._library.nvmlErrorString.restype = c_char_p
        self._call("nvmlInit_v2")

    def driver(self) -> str:
        text = ctypes.create_string_buffer(_TEXT_BYTES)
        self._call("nvmlSystemGetDriverVersion", text, len(text))
        return text.value.decode()

    def card(self, uuid: str) -> c_void_p:
        """CUDA's UUIDs don't say whether they are a whole card's or a MIG instance's."""
        handle = c_void_p()
        try:
            self._call("nvmlDeviceGetHandleByUUID", f"GPU-{uuid}".encode(), byref(handle))
        except NvmlError as error:
            if error.code not in (ERROR_NOT_FOUND, ERROR_INVALID_ARGUMENT):
                raise
            self._call("nvmlDeviceGetHandleByUUID", f"MIG-{uuid}".encode(), byref(handle))
        return handle

    def whole(self, card: c_void_p) -> c_void_p:
        """A MIG instance has the clock of the card that it is part of."""
        parent = c_void_p()
        with contextlib.suppress(NvmlError):
            self._call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", card, byref(parent))
            return parent
        return card

    def processes(self, card: c_void_p) -> dict[int, str]:
        """Return the names of the processes that compute on a card, by their ids.

        MPS's clients count and its server doesn't, since it outlives them, our workers included.
        Nor does a process that only draws, such as a display server.
        """
        listed = self._list(_COMPUTING, card) + self._list_if_able(_MPS_CLIENTS, card)
        names = {each.pid: self._name_of(each.pid) for each in listed}
        return {pid: name for pid, name in names.items() if not name.startswith(_MPS_SERVER)}

    def unlisted_bytes(self, card: c_void_p) -> int:
        """Return the memory in use that no listed process holds, or 0 if that can't be told."""
        listed = self._list(_COMPUTING, card)
        listed += self._list_if_able(_MPS_CLIENTS, card) + self._list_if_able(_DRAWING, card)
        memory = Memory(MEMORY_VERSION)
        self._call("nvmlDeviceGetMemoryInfo_v2", card, byref(memory))
        # A process may be in two lists. Where its share is not known, that is 0 or all ones.
        shares = [used for _, used in {(each.pid, each.usedGpuMemory) for each in listed}]
        return max(0, int(memory.used - sum(shares))) if all(shares) else 0

    def busy_percent(self, card: c_void_p) -> int:
        """Return for how much of the last second, or less, a kernel ran."""
        rates = Utilization()
        self._call("nvmlDeviceGetUtilizationRates", card, byref(rates))
        return int(rates.gpu)

    def has_display(self, card: c_void_p) -> bool:
        active = c_uint()
        with contextlib.suppress(NvmlError):
            self._call("nvmlDeviceGetDisplayActive", card, byref(active))
        return bool(active.value)

    def clock_mhz(self, card: c_void_p, clock: int = CLOCK_SM) -> int:
        mhz = c_uint()
        self._call("nvmlDeviceGetClockInfo", card, clock, byref(mhz))
        return mhz.value

    def power_limit_w(self, card: c_void_p) -> int:
        """Return the limit in force, whether nvidia-smi or the server's controller set it."""
        milliwatts = c_uint()
        self._call("nvmlDeviceGetEnforcedPowerLimit", card, byref(milliwatts))
        return round(milliwatts.value / 1000)

    def slowdown(self, card: c_void_p) -> str | None:
        """Say what holds the clock down, if that is anything unusual."""
        newer, reasons = "nvmlDeviceGetCurrentClocksEventReasons", c_ulonglong()
        name = newer if hasattr(self._library, newer) else newer.replace("Event", "Throttle")
        self._call(name, card, byref(reasons))
        return next((words for bit, words in SLOWDOWNS.items() if reasons.value & bit), None)

    def _list(self, function: str, card: c_void_p) -> list[Process]:
        room = 64
        while True:
            found, count = (Process * room)(), c_uint(room)
            try:
                self._call(function, card, byref(count), found)
            except NvmlError as error:
                if error.code != ERROR_INSUFFICIENT_SIZE or count.value <= room:
                    raise
                room = 2 * count.value
            else:
                return list(found[: count.value])

    def _list_if_able(self, function: str, card: c_void_p) -> list[Process]:
        with contextlib.suppress(NvmlError):
            return self._list(function, card)
        return []

    def _name_of(self, pid: int) -> str:
        text = ctypes.create_string_buffer(_TEXT_BYTES)
        with contextlib.suppress(NvmlError):
            self._call("nvmlSystemGetProcessName", c_uint(pid), text, len(text))
        return text.value.decode(errors="replace").rpartition("/")[2][:40]

    def _call(self, name: str, *arguments: object) -> None:
        if not hasattr(self._library, name):
            raise NvmlError(f"it has no {name}")
        if code := self._library[name](*arguments):
            raise NvmlError(self._library.nvmlErrorString(code).decode(), code)
