"""Running kernels on the emulator or on cards, without a stage knowing which."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from tilesweep.core.digest import digest
from tilesweep.core.measurement import METHOD, CardError
from tilesweep.core.problem import Problem
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.card import Card
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.health import Health
from tilesweep.measure.cards.pool import Pool
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.store.cache import Cache
from tilesweep.store.keys import problem_key

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Runner:
    context: DeviceContext
    cache: Cache
    chip: Processor
    seed: int = 0
    timeout_s: float | None = None
    width: int = 1
    """How many cards it uses at once."""
    health: Health | None = None

    def each(
        self, perform: Callable[[Supervisor, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's index and result, as they come."""
        device = self.context.device
        if not device.cards:
            with self._supervise(None) as supervisor:
                yield from enumerate(perform(supervisor, task) for task in tasks)
            return
        watch = device.look if device.watched else None
        pool = Pool(device.cards, self._supervise, watch, device.skipped, self.health)
        yield from pool.run(lambda each, index: perform(each, tasks[index]), len(tasks), self.width)

    def map(
        self, perform: Callable[[Supervisor, Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        results = dict(self.each(perform, tasks))
        return [results[index] for index in range(len(tasks))]

    def _supervise(self, card: Card | None) -> Supervisor:
        return Supervisor(self.context, self.cache, self.chip, self.seed, self.timeout_s, card)

    def try_empty_kernel(self, library: Path) -> int | None:
        """Time the empty kernel, and return the number of a card on which that worked."""

        def check(supervisor: Supervisor, _: None) -> int | None:
            if fault := supervisor.check_timer(library):
                raise CardError(f"an empty kernel doesn't run: {fault}")
            return supervisor.card

        return self.map(check, [None])[0]

    @property
    def labels(self) -> dict[str, str]:
        """The columns that say where and how this runner's times were taken."""
        device = self.context.device
        timing = {"timer": self.context.timer, "l2_cache": device.l2_cache}
        return {"source": device.source, "device": device.name} | timing

    @property
    def method(self) -> dict[str, Any]:
        """All that a time depends on, apart from the kernel, the problem and the chip."""
        context = self.context
        versions = {"method": METHOD, "runtime": context.runtime.version}
        clocks = asdict(context.clocks) if context.clocks else {}
        return self.labels | versions | context.device.method | clocks

    def group(self, kind: str, problem: Problem, *more: object) -> str:
        """Return the name of the journal that caches a problem's results. They depend on `more`."""
        chip = self.context.device.chip_key(self.chip)
        return f"{kind}-{digest(chip, self.method, self.seed, problem_key(problem), *more)[:32]}"
