"""Converts the emulator's list of instructions (trace.h) to JSON for ui.perfetto.dev."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tilesweep.backends.ascend.emulator.program_run import Launch
from tilesweep.core.status import Source
from tilesweep.hardware.chip import Chip
from tilesweep.store.files import replacing

Event = dict[str, Any]

_PIPES = ("MTE2", "MTE1", "M", "FIX", "V", "MTE3")
_LAUNCH_ID = 1

MAX_TRACED_INSTRUCTIONS = 500_000


class _Span(NamedTuple):
    """A launch: its fixed cost, and then its instructions."""

    start_us: float
    cost_us: float
    about: dict[str, object]
    instructions: Iterable[str]


def write_events(
    file: TextIO, instructions: Iterable[str], chip: Chip, about: dict[str, object]
) -> None:
    """Write the Trace Event Format. `about` describes the launch, which costs `chip.launch_us`."""
    _write(file, [_Span(0, chip.launch_us, about, instructions)], chip, about)


def write_program_trace(path: Path, listing: Path, launches: Sequence[Launch], chip: Chip) -> bool:
    """Write a program's launches one after another. Return whether instructions were left out."""
    text, spans, start_us = listing.read_bytes(), [], 0.0
    for launch in launches:
        own = text[launch.trace_bytes.start : launch.trace_bytes.stop].decode(errors="replace")
        cost_us = chip.launch_us + (chip.mixed_launch_us if "mixed" in launch.cores else 0)
        about = {key: getattr(launch, key) for key in ("kernel", "blocks", "cores", "time_us")}
        spans.append(_Span(start_us, cost_us, about, own.splitlines()))
        start_us += launch.time_us
    cut = text.count(b"\n") > MAX_TRACED_INSTRUCTIONS
    with replacing(path) as temporary, temporary.open("w") as file:
        _write(file, spans, chip, {"source": Source.EMULATED, "time_us": start_us, "cut": cut})
    return cut


def _write(file: TextIO, spans: Sequence[_Span], chip: Chip, about: dict[str, object]) -> None:
    header = {"displayTimeUnit": "ns", "otherData": about}
    file.write(json.dumps(header).removesuffix("}") + ', "traceEvents": [')
    for index, event in enumerate(_events(spans, chip)):
        file.write(("," if index else "") + "\n" + json.dumps(event, separators=(",", ":")))
    file.write("\n]}\n")


def _events(spans: Sequence[_Span], chip: Chip) -> Iterator[Event]:
    launch = {"pid": _LAUNCH_ID, "tid": _LAUNCH_ID}
    yield from _names(launch, f"{chip.name} (emulated)", "launch")
    tracks: dict[tuple[str, str], Event] = {}
    for span in spans:
        zero_us = span.start_us + span.cost_us
        yield launch | _slice("Launch cost", span.start_us, zero_us) | {"args": span.about}
        for line in span.instructions:
            core, pipe, first, last, name, source, *sizes = line.rstrip("\n").split("\t")
            if (core, pipe) not in tracks:
                tracks[core, pipe] = _track(core, pipe)
                yield from _names(tracks[core, pipe], f"{core} (emulated)", pipe)
            start_us, end_us = (zero_us + float(c) / chip.clock_mhz for c in (first, last))
            args = {key: int(value) for key, value in (size.split("=") for size in sizes)}
            details = {"args": args | {"source": source}}
            yield tracks[core, pipe] | _slice(name, start_us, end_us) | details


def _track(core: str, pipe: str) -> Event:
    """Return the process and thread ids of a core's pipe.

    Each cube core comes before its two vector cores. No two threads may share a number.
    """
    number = int(core.rpartition(" ")[2])
    block, lane = (number // 2, 1 + number % 2) if core.startswith("vector") else (number, 0)
    process = 100 * (block + 1) + 10 * lane
    return {"pid": process, "tid": process + 1 + _PIPES.index(pipe)}


def _names(track: Event, process: str, thread: str) -> Iterator[Event]:
    for kind, name in (("process_name", process), ("thread_name", thread)):
        yield track | {"ph": "M", "name": kind, "args": {"name": name}}


def _slice(name: str, start_us: float, end_us: float) -> Event:
    """Return the event for a span of time.

    It ends a nanosecond early, so that a viewer's rounding can't make neighbours overlap.
    """
    start_ns, end_ns = round(1000 * start_us), round(1000 * end_us)
    duration_ns = max(end_ns - start_ns - 1, 0)
    return {"ph": "X", "name": name, "ts": start_ns / 1000, "dur": duration_ns / 1000}
