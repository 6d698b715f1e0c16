"""What a run shows: its start, its progress, and its summary or its failure."""

import atexit
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from tilesweep.core.wording import counted, problems_and_ranges
from tilesweep.driver.failure import LAST_RULE, JobFailure
from tilesweep.driver.next_command import next_command
from tilesweep.driver.progress import StageProgress
from tilesweep.measure.cards.availability import describe
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.earlier import earlier_sweeps
from tilesweep.sweep.sweep import Sweep

_INTERRUPTIONS = ("Terminating processes on user request", "Will exit after finishing")
# Snakemake's own, for what `end` words better or what is no news here.
_NOISE = ("CalledProcessError", "keep-incomplete")


def make_console() -> Console:
    """Make a console that takes no text for markup, and gives a pipe room for a table's row."""
    width = None if sys.stdout.isatty() else 120
    return Console(markup=False, highlight=False, emoji=False, width=width)


class Terminal:
    """Stands in for Snakemake's job log, which still goes to its file."""

    def __init__(self, workflow: Any, given: Mapping[str, Any]) -> None:
        self._given = given
        self._console = make_console()
        self._progress: StageProgress | None = None
        self._failures: dict[int, JobFailure] = {}
        self._interrupted = self._muted = False
        self._published: Path | None = None
        self._earlier: list[Path] = []

        output = workflow.output_settings
        logger = logging.getLogger("snakemake.logging")
        wants_job_log = output.verbose or output.printshellcmds or output.log_handler_settings
        if not output.dryrun and not wants_job_log:
            self._progress = StageProgress(self._console)
            atexit.register(self._progress.stop)
            logger.addHandler(self._progress)
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self._worth_showing)

    def watch(self, published: Path) -> None:
        """Note which sweeps were replaced before this run, so that it can name its own."""
        self._published, self._earlier = published, earlier_sweeps(published)

    def announce(self, sweep: Sweep | None) -> None:
        if sweep is None:
            self._console.print(
                "Waiting for the cluster to run a first job, which looks at a node."
            )
            return
        search = (
            f"guided, budget {sweep.settings.budget}"
            if sweep.settings.search == "guided"
            else sweep.settings.search
        )
        anchors = sum(len(each.anchors) for each in sweep.ranges)
        problems = problems_and_ranges(len(sweep.problems) - anchors, len(sweep.ranges))
        device = sweep.device.describe(on_cluster=sweep.placement.on_cluster)
        part = f" (part {sweep.config['part']})" if sweep.share else ""
        self._console.print(
            f"Tuning {problems}{part} for {sweep.chip.name} on {device}: "
            f"{counted(sweep.kernel_count, 'legal kernel')}, {search}."
        )
        for note in sweep.notes:
            self._console.print(note, style="yellow")
        if sweep.device.skipped and not sweep.placement.on_cluster:
            self._console.print(f"Skipped: {describe(sweep.device.skipped)}.", style="yellow")

    def warn(self, message: str) -> None:
        self._console.print(message, style="yellow", soft_wrap=True)

    def mute_snakemake(self) -> None:
        """Hide Snakemake's errors from now on, for a run that ends with a message of its own."""
        self._muted = True

    def stop(self) -> None:
        if self._progress:
            self._progress.stop()

    def summarise(self, work: Workspace) -> None:
        # Imported late, so that bad input is refused without waiting for pandas.
        from tilesweep.results.summary import print_summary

        self._console.print()
        print_summary(self._console, work.tables, work.published)
        self._name_replaced()

    def _name_replaced(self) -> None:
        for folder in earlier_sweeps(self._published) if self._published else ():
            if folder not in self._earlier:
                self._earlier.append(folder)
                self._console.print(f"Kept:  the earlier results, in {folder}/", soft_wrap=True)

    def end(self, work: Workspace | None, sweep: Sweep | None, *, succeeded: bool) -> None:
        self.stop()
        if self._interrupted:
            self._name_replaced()
            print("tilesweep: interrupted. Run the same command to resume.", file=sys.stderr)
            return
        failures = {} if succeeded else {each.rule: each for each in self._failures.values()}
        if work and sweep and work.is_published and (succeeded or list(failures) == [LAST_RULE]):
            if self._progress and not self._progress.any_work:
                self._console.print("Nothing to be done: these results are up to date.")
            self.summarise(work)
            # Nobody is at the terminal of a scheduled sweep, and with no device, more tries tell
            # nothing more.
            is_scheduled = any(map(self._given.get, ("max_age", "previous")))
            if succeeded and not is_scheduled and (sweep.device.runs_kernels or sweep.share):
                self._console.print(f"Next:  {next_command(sweep, self._given)}", soft_wrap=True)
        self._name_replaced()
        for failure in failures.values():
            print(f"tilesweep: {failure}", file=sys.stderr)

    def _worth_showing(self, record: logging.LogRecord) -> bool:
        """Keep Snakemake's warnings and errors, except those that `end` words better."""
        fields: dict[str, Any] = vars(record)
        message = str(record.msg)
        if failure := JobFailure.in_record(record):
            self._failures[fields["jobid"]] = failure
        elif fields.get("event") == "job_finished":
            self._failures.pop(fields["job_id"], None)
        self._interrupted |= message.startswith(_INTERRUPTIONS)
        explained = self._failures or self._interrupted or any(x in message for x in _NOISE)
        return record.levelno >= logging.WARNING and not (explained or self._muted)
