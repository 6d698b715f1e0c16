"""Finding this machine's NPUs, and starting workers on them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, cast

from tilesweep.backends.ascend.cards import programs
from tilesweep.backends.ascend.cards.aclnn.operators import NoOperatorError, operator_call
from tilesweep.backends.ascend.cards.inventory import take_inventory
from tilesweep.backends.ascend.cards.smi import read_smi
from tilesweep.backends.ascend.toolchain.cann import Cann, find_cann
from tilesweep.core.errors import UserError
from tilesweep.core.problem import Op, Problem
from tilesweep.core.settings import Settings
from tilesweep.core.status import Source, Timer
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.processor import Processor
from tilesweep.measure.cards.availability import Api, allowed, holding_idle, to_skip
from tilesweep.measure.cards.card import WITHOUT_IT, Card, CardStatus, DriverReport
from tilesweep.measure.cards.card_set import CardSet
from tilesweep.measure.cards.device import DeviceContext, Launches, ProgramStart, WorkerStart
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain

DRIVER_DEVICE = Path("/dev/davinci_manager")
ACL = Api("ACL", "ASCEND_RT_VISIBLE_DEVICES", "npu")


@dataclass(frozen=True, kw_only=True)
class Npus(CardSet):
    name: Literal["npu"] = "npu"
    cann: Cann
    timer: Literal["auto", "mspti", "events"]

    toolkit_name: ClassVar[str] = "CANN"
    worker_module: ClassVar[str] = "tilesweep.backends.ascend.cards.npu_device"

    @property
    def toolkit(self) -> Cann:
        return self.cann

    def find_toolkit(self) -> Cann:
        return find_cann()

    def find_cards_of_job(self, settings: Settings) -> Self:
        return cast(Self, find_npus(find_cann(), settings, in_job=True))

    def look(self, card: Card) -> CardStatus:
        return _device_of(card, read_smi())

    def vendor_kernel(self, problem: Problem) -> str | None:
        try:
            return operator_call(problem, self.soc).name
        except NoOperatorError:
            return None

    def why_no_vendor_kernel(self, problem: Problem) -> str | None:
        try:
            if problem.kind.op in Op:
                operator_call(problem, self.soc)
        except NoOperatorError as error:
            return str(error)
        return None

    def worker_environment(self, timer: Timer, chip: Processor) -> dict[str, str]:
        environment = super().worker_environment(timer, chip) | self.cann.environment()
        if timer is Timer.MSPTI:
            # As MSPTI's samples do, so that it is there before the runtime starts.
            environment["LD_PRELOAD"] = f"libmspti.so {environment.get('LD_PRELOAD', '')}".strip()
        return environment

    def program_helpers(
        self, context: DeviceContext, host: Compiler, kernels: Toolchain | None, cache: Cache
    ) -> dict[str, str]:
        assert kernels
        return programs.build_helpers(context, self.cann, host, kernels, cache)

    def program_command(self, start: ProgramStart) -> tuple[list[str], dict[str, str]]:
        return programs.command_for(start, self.worker_environment(Timer.MSPTI, start.worker.chip))

    def launches_of(self, start: ProgramStart) -> Launches:
        return programs.read_launches(start)

    def worker_arguments(self, start: WorkerStart) -> dict[str, Any]:
        assert start.card
        assert isinstance(start.chip, Chip)
        runtime, uses_mspti = start.context.runtime, start.context.timer is Timer.MSPTI
        mspti = runtime.mspti.library if runtime.mspti and uses_mspti else None
        reader = runtime.l2_reader.library if runtime.l2_reader else None
        return super().worker_arguments(start) | {
            "acl_library": str(self.cann.libraries / "libascendcl.so"),
            "mspti_library": start.path_of(mspti),
            "l2_reader_library": start.path_of(reader),
            "logical_id": start.card.logical_id,
            "cores": start.chip.cube_cores,
            "needs_sync_address": start.chip.core_version == 2201,
        }


def has_driver() -> bool:
    return DRIVER_DEVICE.exists()


def find_npus(cann: Cann, settings: Settings, *, in_job: bool = False) -> Npus:
    inventory = take_inventory(cann)
    count = inventory.count
    cards = allowed(_visible_cards(count), settings, ACL, in_job=in_job)
    driver = None
    skipped: dict[int, str] = {}
    if settings.busy_cards == "skip":
        with holding_idle(cards) as idle:
            smi = read_smi()
        if not ACL.narrowed and (listed := len(smi.devices)) != count:
            raise UserError(f"npu-smi lists {listed} devices, and ACL {count}. {WITHOUT_IT}")
        statuses = {card: _device_of(card, smi) for card in idle}
        driver, skipped = smi.driver, to_skip(statuses, cards, in_job=in_job)
    source = Source.EMULATED if inventory.emulated else Source.MEASURED
    return Npus(
        soc=inventory.soc,
        source=source,
        driver=driver,
        cards=cards,
        skipped=skipped,
        l2_cache=settings.l2_cache,
        cann=cann,
        timer=settings.timer,
    )


def _device_of(card: Card, smi: DriverReport) -> CardStatus:
    if int(card.logical_id) >= len(smi.devices):
        raise UserError(f"'npu-smi info' doesn't list card {card.id}. {WITHOUT_IT}")
    return smi.devices[int(card.logical_id)]


def _visible_cards(count: int) -> list[Card]:
    """Return the cards that $ASCEND_RT_VISIBLE_DEVICES leaves visible.

    Like ACL, it reads the variable up to its first stray character, or its first unknown id.
    """
    given = os.environ.get(ACL.variable)
    if not given:
        return [Card(index, index) for index in range(count)]
    listed = re.match(r"[0-9,]*", given)
    logical_ids = [int(word) for word in re.findall(r"\d+", listed[0] if listed else "")][:count]
    if len(logical_ids) < count or logical_ids != sorted(set(logical_ids)):
        raise UserError(
            f"${ACL.variable} is {given!r}. List ids in ascending order, such as 0,2,3."
        )
    return [Card(index, logical_id) for index, logical_id in enumerate(logical_ids)]
