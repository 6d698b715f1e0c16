"""Running kernels on the emulator or on cards, without a stage knowing which."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from tilesweep.backends.ascend.toolchain.emulator import Runtime
from tilesweep.core.digest import digest
from tilesweep.core.measurement import METHOD, CardError
from tilesweep.core.problem import Problem
from tilesweep.core.status import L2Cache, Source, Timer
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card_set import Card
from tilesweep.measure.cards.context import DeviceContext, Session
from tilesweep.measure.cards.health import Health
from tilesweep.measure.cards.pool import Pool
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache
from tilesweep.store.keys import card_key, emulated_chip_key, problem_key

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Runner:
    device: Runtime | DeviceContext
    cache: Cache
    chip: Processor
    seed: int = 0
    timeout_s: float | None = None
    emulated_cards: Sequence[Card] = ()
    width: int = 1
    """How many cards it uses at once."""
    health: Health | None = None

    def each(
        self, perform: Callable[[Supervisor, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's index and result, as they come."""
        device = self.device
        if isinstance(device, DeviceContext):
            rack = device.rack
            watch = rack.look if rack.watched else None
            pool = Pool(rack.cards, self._supervise, watch, rack.skipped, self.health)
        elif self.emulated_cards:
            pool = Pool(self.emulated_cards, self._supervise, None, (), self.health)
        else:
            with Supervisor(device, self.cache, self.chip, self.seed, self.timeout_s) as supervisor:
                yield from enumerate(perform(supervisor, task) for task in tasks)
            return
        yield from pool.run(lambda each, index: perform(each, tasks[index]), len(tasks), self.width)

    def map(
        self, perform: Callable[[Supervisor, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        results = dict(self.each(perform, tasks))
        return [results[index] for index in range(len(tasks))]

    def _supervise(self, card: Card) -> Supervisor:
        device = (
            Session(self.device, card) if isinstance(self.device, DeviceContext) else self.device
        )
        return Supervisor(device, self.cache, self.chip, self.seed, self.timeout_s, card.number)

    def try_empty_kernel(self, library: Path) -> int | None:
        """Return the number of a card on which it could be timed."""

        def check(supervisor: Supervisor, _: None) -> int | None:
            if fault := supervisor.check_timer(library):
                raise CardError(f"an empty kernel doesn't run: {fault}")
            return supervisor.card

        return self.map(check, [None])[0]

    @property
    def labels(self) -> dict[str, str]:
        """What every row that it makes says about its time."""
        context = self.device
        if not isinstance(context, DeviceContext):
            timing = {"timer": Timer.EVENTS, "l2_cache": L2Cache.COLD}
            return {"source": Source.EMULATED, "device": "emulator"} | timing
        timing = {"timer": context.timer, "l2_cache": context.rack.l2_cache}
        return {"source": context.rack.source, "device": context.rack.device} | timing

    @property
    def method(self) -> dict[str, Any]:
        """All that a time depends on, apart from the kernel, the problem and the chip."""
        method: dict[str, Any] = self.labels | {"method": METHOD}
        if not isinstance(self.device, DeviceContext):
            return method | {"runtime": self.device.version}
        rack = self.device.rack
        versions = {rack.toolkit_name.lower(): rack.toolkit.release, "driver": rack.driver}
        clocks = asdict(self.device.clocks) if self.device.clocks else {}
        return method | {"runtime": self.device.runtime.version} | versions | rack.method | clocks

    @property
    def caches(self) -> bool:
        """A time from a card that nobody watched may have been disturbed."""
        return not isinstance(self.device, DeviceContext) or self.device.rack.watched

    def group(self, kind: str, problem: Problem) -> str:
        """Name the journal of a problem's results."""
        chip = (card_key if isinstance(self.device, DeviceContext) else emulated_chip_key)(
            self.chip
        )
        return f"{kind}-{digest(chip, self.method, self.seed, problem_key(problem))[:32]}"
