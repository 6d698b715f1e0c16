"""`tilesweep emulate`: builds a whole program for the emulator, runs it, and reports on it."""

import itertools
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilesweep.backends.ascend.emulator.perfetto import MAX_TRACED_INSTRUCTIONS, write_program_trace
from tilesweep.backends.ascend.emulator.program_run import TRACE, LaunchLog, prepare, read_log
from tilesweep.backends.ascend.emulator.program_toolchain import program_toolchain
from tilesweep.backends.ascend.toolchain.emulator import build_runtime
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.core.config.arguments import files_and_keys
from tilesweep.core.errors import UserError, and_joined
from tilesweep.core.settings import Settings, parse_settings
from tilesweep.hardware.chip import Chip
from tilesweep.hardware.constants import calibration_for
from tilesweep.hardware.processor import find_processor
from tilesweep.store.cache import Cache
from tilesweep.store.cache_folder import usable_cache_dir
from tilesweep.toolchain import batches
from tilesweep.toolchain.compiler import host_compiler

_KEYS = (
    *("arch", "soc", "catlass", "include_dirs", "defines", "sources"),
    *("calibration", "cache_dir", "timeout_s"),
)
_FAULT_STATUS, _TIMEOUT_STATUS = 1, 124


def parse_arguments(
    words: Sequence[str], include_dirs: Sequence[str], defines: Sequence[str]
) -> tuple[Path, Settings]:
    """Return the program's file and the settings, which take in -I and -D."""
    files, config = files_and_keys(words)
    if len(files) != 1:
        raise UserError(
            f"Name one source file, not {len(files)}. More go in sources=, "
            "and the program's own arguments come after --."
        )
    if unknown := [key for key in config if key not in _KEYS]:
        raise UserError(f"emulate has no key {unknown[0]!r}. It has {and_joined(_KEYS)}.")
    given = parse_settings(config)
    return files[0], parse_settings(
        config,
        {"include_dirs": [*include_dirs, *(given.include_dirs or ())] or None},
        {"defines": [*(given.defines or ()), *defines] or None},
    )


def emulate(
    program: Path, arguments: Sequence[str], settings: Settings, trace: Path | None, verbose: bool
) -> int:
    """Build and run a program, and return the command's exit status."""
    chip = _chip_of(settings)
    if trace:
        if trace.is_dir() or trace.suffix.lower() != ".json" or not trace.parent.is_dir():
            raise UserError(f"Bad --trace {trace}: name a JSON file in a folder that exists.")
        check_not_in_sweep(trace, "--trace")
    # It would print all that the compiler did.
    batches.logger.disabled = not verbose
    cache = Cache(usable_cache_dir(settings.cache_dir))
    with cache.in_use(), tempfile.TemporaryDirectory(prefix="tilesweep-") as folder:
        scratch, traced = Path(folder), MAX_TRACED_INSTRUCTIONS + 1 if trace else 0
        executable, runtime = _build(program, chip, settings, cache)
        command, environment = prepare(
            executable, runtime, chip, scratch, traced_instructions=traced
        )
        status = _run([*command, *arguments], environment, settings.timeout_s)
        log = read_log(scratch)
        _print_launches(log, chip)
        if trace and log.launches:
            cut = write_program_trace(trace, scratch / TRACE, log.launches, chip)
            rest = (
                f" It has only the first {MAX_TRACED_INSTRUCTIONS:,} instructions." if cut else ""
            )
            print(f"Open {trace} in https://ui.perfetto.dev.{rest}")
    sys.stdout.flush()
    return _report_ending(log, status, settings.timeout_s)


def _chip_of(settings: Settings) -> Chip:
    arch = find_processor(settings.arch).arch
    chip = find_processor(arch, settings.soc, calibration_for(settings.calibration, arch))
    if not isinstance(chip, Chip):
        raise UserError(f"The emulator has Ascend's chips only, and no {arch}.")
    return chip


def _build(program: Path, chip: Chip, settings: Settings, cache: Cache) -> tuple[Path, Path]:
    """Return the cached files of the program, and of the emulator's runtime."""
    host = host_compiler()
    toolchain = program_toolchain(host, chip, settings, program)
    runtime = cache.library_path(str(build_runtime(host, cache).linked))
    source = toolchain.program
    build = batches.build_kernels([source], toolchain, [runtime], cache, keep_failures=False)[
        source
    ]
    if build.library is None:
        raise UserError(build.error)
    return cache.library_path(build.library), runtime


def _run(command: list[str], environment: dict[str, str], limit_s: float | None) -> int | None:
    """Return the program's exit status, or None if it ran out of time."""
    try:
        return subprocess.run(command, env=environment, timeout=limit_s, check=False).returncode
    except subprocess.TimeoutExpired:
        return None


def _print_launches(log: LaunchLog, chip: Chip) -> None:
    """Print a line for each launch, or for each run of launches that are alike."""
    if not log.launches:
        if not log.faults and not log.unfinished:
            print("\nNo kernel was launched.")
        return
    print(f"\nEmulated times on {chip.name}:")
    alike = (replace(launch, trace_bytes=range(0)) for launch in log.launches)
    for launch, run in itertools.groupby(alike):
        blocks = f"{launch.blocks} block{'' if launch.blocks == 1 else 's'}"
        repeats = f", each of {count} launches" if (count := len(list(run))) > 1 else ""
        print(f"{launch.time_us:>12,.2f} us  {launch.kernel} ({launch.cores}, {blocks}){repeats}")
    if len(log.launches) > 1:
        print(f"{sum(launch.time_us for launch in log.launches):>12,.2f} us  in all")


def _report_ending(log: LaunchLog, status: int | None, limit_s: float | None) -> int:
    """Print the faults, and what stopped the program. Return the command's exit status."""
    for fault in log.faults:
        print(f"{fault.status}: {fault.message}", file=sys.stderr)
    if log.nans_read_back:
        print(
            f"warning: the program read back {log.nans_read_back:,} NaN, which a comparison such "
            "as 'error > tolerance' lets through",
            file=sys.stderr,
        )
    if status is None:
        where = f"in {log.unfinished}" if log.unfinished else "in the host's code"
        print(f"timeout: stopped after {limit_s:g} s, {where}", file=sys.stderr)
        return _TIMEOUT_STATUS
    if status < 0:
        if not log.faults:
            print(
                f"The program was ended by a signal: {signal.strsignal(-status)}", file=sys.stderr
            )
        return 128 - status
    return _FAULT_STATUS if log.faults else status
