"""Reading `npu-smi info`: the driver's version, each device's health, and who is on it."""

import itertools
import re
import shutil
import subprocess

from tilesweep.core.commands import capture
from tilesweep.core.errors import UserError
from tilesweep.measure.cards.card import WITHOUT_IT, CardStatus, DriverReport

_TIME_LIMIT_S = 60
_DRIVERS_FOLDERS = "/usr/local/sbin:/usr/local/bin:/usr/local/Ascend/driver/tools"
_BUS_ID = re.compile(r"[0-9A-Fa-f]{4}:[0-9A-Fa-f]{2}:")


def read_smi() -> DriverReport:
    program = shutil.which("npu-smi") or shutil.which("npu-smi", path=_DRIVERS_FOLDERS)
    if not program:
        raise UserError(
            "npu-smi was not found. It comes with the driver: put it on $PATH, or mount it in "
            f"your container. {WITHOUT_IT}"
        )
    try:
        done = capture([program, "info"], _TIME_LIMIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"npu-smi doesn't run: {error}. {WITHOUT_IT}") from None
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())[:200]
        raise UserError(f"'npu-smi info' failed: {said}. Check the driver. {WITHOUT_IT}")
    return parse_smi(done.stdout)


def parse_smi(text: str) -> DriverReport:
    chips_table, header, process_table = text.partition("Process id")
    devices: dict[tuple[int, int], CardStatus] = {}
    rows = _rows(chips_table)
    # A chip has two rows. The second has the bus id under the first's health.
    for first, second in itertools.pairwise(rows):
        for column, cell in enumerate(second[: len(first)]):
            if (_BUS_ID.match(cell) or cell == "NA") and (npu := _numbers(first[0])):
                chip = _numbers(second[0]) or [0]
                devices[npu[0], chip[0]] = CardStatus(first[column])
                break
    unreadable = UserError(f"The output of 'npu-smi info' has an unknown form. {WITHOUT_IT}")
    if not devices or not header:
        raise unreadable
    for row in _rows(process_table):
        if len(row) >= 3 and (place := _numbers(row[0])):
            device = devices.get((place[0], place[1] if len(place) > 1 else 0))
            if device is None or not row[1].isdecimal():
                raise unreadable
            device.processes[int(row[1])] = row[2]
    version = re.search(r"Version: *(\S+)", text)
    return DriverReport(
        version[1] if version else "unknown", [devices[key] for key in sorted(devices)]
    )


def _rows(table: str) -> list[list[str]]:
    lines = [line.strip() for line in table.splitlines()]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]


def _numbers(cell: str) -> list[int]:
    """Return the whole numbers with which a cell starts."""
    start = re.match(r"(?:\d+(?:\s+|$))*", cell)
    return [int(word) for word in start[0].split()] if start else []
