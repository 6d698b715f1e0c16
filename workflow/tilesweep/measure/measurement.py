"""What the worker and its parent say to each other, and what the cache keeps of it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from tilesweep.core.errors import UserError
from tilesweep.core.status import Status

METHOD = "events-1"
"""Part of every measurement's key. Change it when inputs, checks or timing change a result."""

# A busy or sick machine can cause these, so they are never cached.
_PASSING = (Status.TIMEOUT, Status.DEVICE_FAULT, Status.OUT_OF_MEMORY)


@dataclass(frozen=True)
class Measurement:
    status: Status
    detail: str = ""
    time_us: float | None = None
    spread: float | None = None
    samples: int | None = None
    error: float | None = None
    host: str | None = None
    card: int | None = None
    clock_mhz: int | None = None
    verified: float | None = None
    """The share of the output that was compared."""

    @property
    def lasting(self) -> bool:
        """An `ok` has a detail only if its time is in doubt, as on a card that was held back."""
        return self.status not in _PASSING and not (self.status is Status.OK and self.detail)

    def to_record(self) -> dict[str, Any]:
        """Only a sample has `verified`, so releases from before samples read all the others."""
        return {k: v for k, v in asdict(self).items() if k != "verified" or v not in (None, 1)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Measurement":
        status = Status(record["status"])
        verified = record.get("verified", None if record.get("error") is None else 1.0)
        return replace(
            cls(**record), status=status, verified=verified if status is Status.OK else None
        )


class CardError(UserError):
    """The device is at fault, so no kernel is blamed."""


class NodeError(UserError):
    """This machine can't do the job, and another may."""


class KernelError(Exception):
    """Ends one kernel's measurement with a status other than `ok`."""

    def __init__(self, status: Status, detail: str, error: float | None = None) -> None:
        super().__init__(detail)
        self.measurement = Measurement(status, detail, error=error)
