"""`tilesweep mstuner`: runs a sweep from msTuner's flags, and reports it in msTuner's format."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tilesweep.backends.ascend.cards.setup import arch_of_cards, wants_npu
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.core.config.arguments import gather_config
from tilesweep.core.errors import UserError
from tilesweep.core.slurm import node_name
from tilesweep.core.status import Source
from tilesweep.driver.launch import UNFINISHED, check_cores, workflow_failed
from tilesweep.mstuner import report
from tilesweep.mstuner.flags import Flags, parse_flags, prepare_output, unknown_flag
from tilesweep.mstuner.translate import fit_to_machine, translate
from tilesweep.results.winners import failed_problems
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.files import write_bytes
from tilesweep.sweep.resolve import load_settings

_FAILURE = 255
_FROM_ANOTHER_CARD = (
    "cached times are from another card; to time this one, give it its own cache_dir="
)
_EMULATED = "These times are emulated on a simulated clock. They are not measurements"


def tune(
    given: Mapping[str, str],
    pairs: Sequence[str],
    config_files: Sequence[Path],
    cores: str,
    profile: str | None,
) -> None:
    try:
        if stray := next((pair for pair in pairs if pair.startswith("-")), None):
            raise unknown_flag(stray)
        check_cores(cores)
        _tune(parse_flags(given), gather_config(config_files, pairs), cores, profile)
    except UserError as error:
        _log("ERROR", str(error))
        # Scripts look for it on stdout. Someone who sent that to a file should see it too.
        if not os.path.sameopenfile(1, 2):
            print(f"tilesweep: {error}", file=sys.stderr)
        sys.exit(_FAILURE)


def show_results(measurements: pd.DataFrame, flags: Flags) -> None:
    """Print the results and write the CSV. Then raise UserError if no kernel worked."""
    cases = report.cases_of(measurements)
    # First, so that a closed pipe doesn't cost the file.
    if flags.output:
        write_bytes(flags.output, report.as_csv(cases).encode())
    sys.stdout.writelines(map(report.case_block, cases))
    for failure in report.failures_of(measurements):
        _log("ERROR", failure)
    if not cases:
        raise UserError("No kernel worked. The detail column of measurements.parquet says why.")
    if (measurements["source"] == Source.EMULATED).any():
        _log("WARN", _EMULATED)
    measured = measurements[
        measurements["time_us"].notna() & (measurements["source"] == Source.MEASURED)
    ]
    if count := ((measured["card"] != flags.device) | (measured["host"] != node_name())).sum():
        _log("WARN", f"{count} {_FROM_ANOTHER_CARD}")
    sys.stdout.write(report.top_ten(cases))
    if flags.output:
        _log("INFO", f"Save profile data to {flags.output} success")


def with_cards_arch(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the keys with the cards' `arch` if they lack one, as msTuner's scripts do."""
    if keys.get("arch") or not wants_npu(load_settings(keys)):
        return keys
    return {**keys, "arch": arch_of_cards()}


def _tune(flags: Flags, keys: Mapping[str, Any], cores: str, profile: str | None) -> None:
    translation = translate(flags, with_cards_arch(keys))
    if flags.output:
        check_not_in_sweep(flags.output, "--output")
        prepare_output(flags.output)
        _log("INFO", f"Set profile output file {flags.output}")
    translation, sweep = fit_to_machine(translation)
    for family, reason in translation.skipped.items():
        _log("WARN", f"Skip {family}: {reason}")
    if sweep.device.name == "emulator":
        _log("WARN", f"Running on an emulated {sweep.chip.name}, not on a card")
    _log("INFO", f"Initializing {sweep.kernel_count} operations")
    show_results(sweep_rows(translation.config, Workspace.of(sweep), cores, profile), flags)


def sweep_rows(
    config: Mapping[str, Any], work: Workspace, cores: str, profile: str | None
) -> pd.DataFrame:
    """Run the workflow, and return its measurements. Raises UserError if it didn't finish."""
    # Only msTuner's format goes to stdout.
    with contextlib.redirect_stdout(sys.stderr):
        failed = workflow_failed(config, cores, profile)
    if failed and (
        not work.is_published
        or failed_problems(pd.read_parquet(work.tables / "best.parquet")).empty
    ):
        raise UserError(UNFINISHED)
    return pd.read_parquet(work.published / "measurements.parquet")


def _log(level: str, message: str) -> None:
    print(report.log_line(level, message), flush=True)
