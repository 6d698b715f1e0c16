"""How an attempt ended, and where and how a time was taken."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    REFUSED = "refused"
    NOT_BUILT = "not_built"
    NOT_RUN = "not_run"
    COMPILE_FAILED = "compile_failed"
    WRONG_RESULT = "wrong_result"
    HAZARD = "hazard"
    TIMEOUT = "timeout"
    DEVICE_FAULT = "device_fault"
    OUT_OF_MEMORY = "out_of_memory"


class Source(StrEnum):
    MEASURED = "measured"
    EMULATED = "emulated"
    PREDICTED = "predicted"


class Timer(StrEnum):
    MSPTI = "mspti"
    """The kernel alone, from the card's task log."""
    EVENTS = "events"
    """From an event before the launch to one after it."""


class L2Cache(StrEnum):
    COLD = "cold"
    WARM = "warm"
