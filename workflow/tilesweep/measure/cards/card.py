"""One card, and what its driver says of it."""

from dataclasses import dataclass, field

from tilesweep.core.slurm import node_name

WITHOUT_IT = "busy_cards=use runs without it, and can't tell when a card is shared."


@dataclass(frozen=True)
class CardStatus:
    """The health and the users of one chip, as its driver reports them. An A3 card has two."""

    health: str
    processes: dict[int, str] = field(default_factory=dict)
    """Names by process id."""
    unlisted_mb: int = 0
    """On a GPU, memory that is in use and that no listed process holds."""
    busy_percent: int = 0
    """On a GPU that lists no process, its lasting utilisation."""


@dataclass(frozen=True)
class Card:
    """One of ACL's or CUDA's devices. Each die of an A3 is one, and so is a MIG instance."""

    id: int
    """As for aclrtSetDevice, cudaSetDevice and `cards=`."""
    logical_id: int | str
    """As for the driver: an NPU's number, or a GPU's UUID."""
    granted: int | None = None
    """Slurm's index for it on this node, if Slurm gave it to this job."""
    emulated: bool = False

    @property
    def number(self) -> int:
        """The number that users see. In a Slurm job, nearly every card's `id` would be 0."""
        return self.id if self.granted is None else self.granted

    @property
    def lock(self) -> int | str:
        """The name of the card's lock, which is the same for every process on the machine.

        An NPU's logical id won't always do: a job that sees only its own counts them from 0.
        """
        if self.emulated:
            return f"emulated-{node_name()}-{self.number}"
        is_the_same_for_all = self.granted is None or isinstance(self.logical_id, str)
        return self.logical_id if is_the_same_for_all else self.number


@dataclass(frozen=True)
class DriverReport:
    driver: str
    devices: list[CardStatus]
    """In the order of their logical ids."""
