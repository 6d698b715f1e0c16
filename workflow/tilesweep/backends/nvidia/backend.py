"""NVIDIA's side of a sweep."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tilesweep.backends.base import Choice, Finding
from tilesweep.backends.checkouts import find_checkout, how_to_name, lacking_header
from tilesweep.backends.nvidia.cards.gpus import CUDA, Gpus, find_gpus, list_gpus, why_no_gpu
from tilesweep.backends.nvidia.toolchain import cuda
from tilesweep.backends.nvidia.toolchain.cuda_runtime import build_runtime
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import CardError
from tilesweep.core.packages import install_command
from tilesweep.core.paths import without_folders
from tilesweep.core.settings import Settings
from tilesweep.core.status import Timer
from tilesweep.families.family import Family
from tilesweep.hardware.gpu import Gpu, find_gpu, gpu_arch, is_named
from tilesweep.measure.cards.context import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.clocks import Clocks, as_first_read
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import Compiler
from tilesweep.toolchain.toolchain import Toolchain


class Nvidia:
    api, without_a_card = CUDA, "none"
    # For CUDA and cuBLAS in a worker, and for nvcc where the survey builds the reference kernel.
    more_mb = 3072

    def choose_device(self, settings: Settings, *, in_job: bool) -> Choice:
        _check_keys(settings)
        if settings.device == "none":
            return Choice("none", self.expected_chip(settings))
        if settings.device == "auto" and (why := why_no_gpu()):
            note = f"{why}, so no kernel is run: they are at most compiled and linked."
            return Choice("none", self.expected_chip(settings), notes=(note,))
        # Someone with a card expects measurements, so never fall back unasked.
        try:
            rack = find_gpus(list_gpus(), cuda.find_cuda(), settings, in_job=in_job)
            _check_model(rack.gpu, settings)
            rack.check_driver(settings.driver)
        except UserError as error:
            if in_job:
                raise
            raise UserError(f"{error}\nTo compile without running, set device=none.") from None
        return Choice("gpu", rack.gpu, rack, notes=rack.notes, must_build=True)

    def expected_chip(self, settings: Settings) -> Gpu:
        """With a card, `soc` may name one that gpus.csv lacks."""
        _check_keys(settings)
        arch = str(gpu_arch(settings.arch))
        try:
            return find_gpu(arch, settings.soc)
        except UserError:
            if settings.device == "none" or (settings.device == "auto" and why_no_gpu()):
                raise
            return find_gpu(arch)

    def site(
        self, settings: Settings, choice: Choice, host: Compiler
    ) -> Callable[[Family], Toolchain | str]:
        assert isinstance(choice.chip, Gpu)
        found = choice.rack.cuda if isinstance(choice.rack, Gpus) else None
        return _Site(settings, choice.chip, found).toolchain_or_obstacle

    def emulator(self, host: Compiler, cache: Cache) -> None:
        return None

    def find_toolkit(self) -> cuda.Cuda:
        return cuda.find_cuda()

    def cards_of_job(self, settings: Settings) -> Gpus:
        return find_gpus(list_gpus(), cuda.find_cuda(), settings, in_job=True)

    def set_up_cards(
        self, choice: Choice, host: Compiler, kernels: Toolchain, cache: Cache
    ) -> DeviceContext:
        rack = choice.rack
        assert isinstance(rack, Gpus)
        runtime = build_runtime(rack.cuda, rack.cublas, rack.gpu, cache)
        context = DeviceContext(rack, runtime, Timer.EVENTS, {"cublas": rack.vendor_gemm_release})

        def try_card(supervisor: Supervisor, _: None) -> Clocks:
            if fault := supervisor.check_timer(cache.library_path(runtime.device)):
                raise CardError(f"an empty kernel doesn't run: {fault}")
            return supervisor.read_clocks()

        (reading,) = Runner(context, cache, rack.gpu).map(try_card, [None])
        return replace(context, clocks=as_first_read(reading, rack.gpu.name, cache))

    def check_up(self, settings: Settings, *, arch_is_given: bool) -> Iterator[Finding]:
        # Imported late, since it brings Arrow.
        from tilesweep.backends.nvidia.checkup import check_up

        return check_up(settings, self.expected_chip(settings), arch_is_given=arch_is_given)


def _check_keys(settings: Settings) -> None:
    if settings.device in ("npu", "emulator"):
        raise UserError(f"device={settings.device} is for Ascend. Set device=gpu or none.")
    if settings.timer == "mspti":
        raise UserError("timer=mspti is for Ascend: a GPU is timed with events. Drop timer.")
    if settings.calibration:
        raise UserError("calibration is for Ascend: a GPU's prior has no fitted constants.")


def _check_model(found: Gpu, settings: Settings) -> None:
    if found.arch != gpu_arch(settings.arch):
        raise UserError(f"This machine's cards are {found.name}. Set arch={found.arch}.")
    if settings.soc and not is_named(found.name, settings.soc):
        raise UserError(f"This machine's cards are {found.name}. Drop soc.")


class _Site:
    def __init__(self, settings: Settings, gpu: Gpu, found: cuda.Cuda | None) -> None:
        self._settings, self._gpu = settings, gpu
        self._cuda: cuda.Cuda | None = None
        self._why_no_cuda = ""
        try:
            cuda.check_can_build(found := found or cuda.find_cuda(), gpu)
            self._cuda = found
        except UserError as error:
            self._why_no_cuda = without_folders(str(error)).removesuffix(".")
        # A toolchain hashes its headers, so make each once.
        self._toolchain = functools.cache(self._make_toolchain)

    def toolchain_or_obstacle(self, family: Family) -> Toolchain | str:
        library, checkout, obstacles = family.library, None, [self._why_no_cuda]
        if library and (checkout := find_checkout(library, self._settings)):
            obstacles.append(lacking_header(family, checkout) or "")
        elif library:
            command = install_command("tilesweep[cuda]")
            obstacles.append(
                f"{library.name} was not found. Either {how_to_name(library)}, or run: {command}"
            )
        if any(obstacles):
            # On a line each, since each may end with a command.
            return "\n".join(filter(None, obstacles))
        toolchain = self._toolchain(checkout)
        return replace(toolchain, cost=family.build_cost or toolchain.cost)

    def _make_toolchain(self, checkout: Path | None) -> Toolchain:
        assert self._cuda
        return cuda.kernel_toolchain(self._cuda, self._gpu, checkout)
