"""Telling the emulator which chip it is."""

from dataclasses import asdict

from tilesweep.hardware.processor import Processor


def chip_environment(chip: Processor) -> dict[str, str]:
    """Return the variable from which the emulator's runtime reads its chip."""
    table = " ".join(f"{key}={value}" for key, value in asdict(chip).items())
    return {"TILESWEEP_EMULATOR_CHIP": table}
