"""Finding an arch's backend, and the type that covers every vendor's devices."""

from typing import Annotated

from pydantic import Discriminator

from tilesweep.backends.ascend.backend import Ascend
from tilesweep.backends.ascend.cards.npus import Npus
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.base import Backend
from tilesweep.backends.nvidia.backend import Nvidia
from tilesweep.backends.nvidia.cards.gpus import Gpus
from tilesweep.hardware.gpu import gpu_arch
from tilesweep.measure.cards.device import NoDevice

AnyDevice = Annotated[Npus | Gpus | Emulator | NoDevice, Discriminator("name")]
"""For a record that is saved, since loading it has to tell which device it has."""


def backend_of(arch: str) -> Backend:
    return Nvidia() if gpu_arch(arch) else Ascend()
