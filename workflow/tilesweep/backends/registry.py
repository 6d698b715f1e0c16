"""Finding an arch's backend, and the type that covers every vendor's devices."""

from typing import Annotated

from pydantic import Discriminator, Field

from tilesweep.backends.ascend.backend import Ascend
from tilesweep.backends.ascend.cards.npus import Npus
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.ascend.emulator.program_toolchain import ProgramToolchain
from tilesweep.backends.ascend.toolchain.card_programs import CardProgramToolchain
from tilesweep.backends.base import Backend
from tilesweep.backends.nvidia.backend import Nvidia
from tilesweep.backends.nvidia.cards.gpus import Gpus
from tilesweep.hardware.gpu import gpu_arch
from tilesweep.measure.cards.device import NoDevice
from tilesweep.toolchain.toolchain import Toolchain

AnyDevice = Annotated[Npus | Gpus | Emulator | NoDevice, Discriminator("name")]
"""For a record that is saved, since loading it has to tell which device it has."""
AnyToolchain = Annotated[
    CardProgramToolchain | ProgramToolchain | Toolchain, Field(union_mode="left_to_right")
]
"""So that a job reads a toolchain back as the class that it was."""


def backend_of(arch: str) -> Backend:
    return Nvidia() if gpu_arch(arch) else Ascend()
