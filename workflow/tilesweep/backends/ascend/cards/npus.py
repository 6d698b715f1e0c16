"""This machine's NPUs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from tilesweep.backends.ascend.cards.inventory import take_inventory
from tilesweep.backends.ascend.cards.smi import WITHOUT_IT, CardStatus, Smi, read_smi
from tilesweep.backends.ascend.toolchain.cann import Cann
from tilesweep.core.errors import UserError
from tilesweep.core.problem import PLAIN_LAYOUTS, DType, Op, Problem
from tilesweep.core.settings import Settings
from tilesweep.core.status import Source, Timer
from tilesweep.hardware.chip import Chip
from tilesweep.measure.cards.availability import Api, allowed, holding_idle, to_skip
from tilesweep.measure.cards.card_set import Card, CardSet
from tilesweep.store.cache import Cache
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.worker_libraries import WorkerLibraries

DRIVER_DEVICE = Path("/dev/davinci_manager")
ACL = Api("ACL", "ASCEND_RT_VISIBLE_DEVICES", "npu")


@dataclass(frozen=True)
class Npus(CardSet):
    cann: Cann
    timer: Literal["auto", "mspti", "events"]

    device: ClassVar[str] = "npu"
    toolkit_name: ClassVar[str] = "CANN"

    @property
    def toolkit(self) -> Cann:
        return self.cann

    def look(self, card: Card) -> CardStatus:
        return _device_of(card, read_smi())

    def vendor_kernel(self, problem: Problem) -> str | None:
        return aclnn_kernel(problem)

    def why_no_vendor_gemm(self, build: Build) -> str:
        return f"install CANN's operators for this chip ({build.error})"

    def environment(self, timer: Timer) -> dict[str, str]:
        environment = self.cann.environment()
        if timer is Timer.MSPTI:
            # As MSPTI's samples do, so that it is there before the runtime starts.
            environment["LD_PRELOAD"] = f"libmspti.so {environment.get('LD_PRELOAD', '')}".strip()
        return environment

    def opening(
        self, card: Card, runtime: WorkerLibraries, timer: Timer, cache: Cache, chip: Chip
    ) -> dict[str, Any]:
        mspti = runtime.mspti.library if runtime.mspti and timer is Timer.MSPTI else None
        reader = runtime.l2_reader.library if runtime.l2_reader else None
        return {
            "acl_library": str(self.cann.libraries / "libascendcl.so"),
            "mspti_library": mspti and str(cache.library_path(mspti)),
            "l2_reader_library": reader and str(cache.library_path(reader)),
            "logical_id": card.logical_id,
            "cores": chip.cube_cores,
            "needs_sync_address": chip.core_version == 2201,
        }


def aclnn_kernel(problem: Problem) -> str | None:
    """Return its name in native/device/aclnn.cpp."""
    kind = problem.kind
    floating = kind.dtype in (DType.FP16, DType.BF16, DType.FP32)
    has_one = kind.op is Op.GEMM and floating and kind.layout in PLAIN_LAYOUTS
    return f"aclnn_{kind.dtype}_{kind.layout}" if has_one else None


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
        looks = {card: _device_of(card, smi) for card in idle}
        driver, skipped = smi.driver, to_skip(looks, cards, in_job=in_job)
    source = Source.EMULATED if inventory.emulated else Source.MEASURED
    return Npus(
        inventory.soc, source, driver, cards, skipped, settings.l2_cache, cann, settings.timer
    )


def _device_of(card: Card, smi: Smi) -> CardStatus:
    if int(card.logical_id) >= len(smi.devices):
        raise UserError(f"'npu-smi info' doesn't list card {card.id}. {WITHOUT_IT}")
    return smi.devices[int(card.logical_id)]


def _visible_cards(count: int) -> list[Card]:
    """Like ACL, read the variable up to its first stray character, or its first unknown id."""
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
