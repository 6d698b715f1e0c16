"""The Snakefile's side of the terminal: start-up, progress, and the closing summary."""

import atexit
import logging
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from tilesweep.cli.arguments import gather_config
from tilesweep.cli.progress import StageProgress
from tilesweep.core.errors import UserError
from tilesweep.core.status import Source
from tilesweep.measure.cards import describe
from tilesweep.pipeline.resolve import load_settings, resolve
from tilesweep.pipeline.sweep import Sweep
from tilesweep.pipeline.workspace import Workspace

_LAST_RULE = "all"
_LOG_TAIL_LINES = 15


def make_console() -> Console:
    """Users' text is never markup, and a file or a pipe gets lines wide enough for a table row."""
    width = None if sys.stdout.isatty() else 120
    return Console(markup=False, highlight=False, emoji=False, width=width)


class Terminal:
    """Resolves the config, and stands in for Snakemake's job log, which still goes to its file."""

    def __init__(self, workflow: Any) -> None:
        """`workflow` is Snakemake's. Bad input ends the process with its message alone."""
        root = Path(str(workflow.basedir))
        output = workflow.output_settings
        runs_jobs = workflow.is_main_process and not output.dryrun
        try:
            # Not Snakemake's `config`, where `name=007` is 7 and maps from two places are merged.
            given = workflow.config_settings
            config = gather_config(given.configfiles, given.config_args)
            self.sweep = resolve(load_settings(config, root), root)
            self.work = Workspace.of(self.sweep)
            self._lock = self.work.claim(self.sweep) if runs_jobs else None
        except UserError as error:
            sys.exit(f"tilesweep: {error}")
        self._given = config
        self._console = make_console()
        self._progress: StageProgress | None = None
        self._failed_jobs: dict[str, str] = {}
        self._interrupted = False

        logger = logging.getLogger("snakemake.logging")
        wants_job_log = output.verbose or output.printshellcmds or output.log_handler_settings
        if runs_jobs and not wants_job_log:
            self._progress = StageProgress(self._console, self.work)
            atexit.register(self._progress.stop)
            logger.addHandler(self._progress)
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self._worth_showing)

    def begin(self) -> None:
        sweep = self.sweep
        device = "the emulator" if sweep.device == "emulator" else "no device"
        if npu := sweep.npu:
            cards = f"card{'s' * (len(npu.free) > 1)} {', '.join(map(str, npu.free))}"
            emulated = "emulated " * (npu.source is Source.EMULATED)
            device = f"{emulated}{cards} (CANN {npu.cann.release})"
        search = f"guided, budget {sweep.budget}" if sweep.search == "guided" else sweep.search
        problems = f"{len(sweep.problems)} problem{'' if len(sweep.problems) == 1 else 's'}"
        self._console.print(
            f"Tuning {problems} for {sweep.chip.name} on {device}: "
            f"{sweep.kernel_count:,} legal kernels, {search}."
        )
        for note in sweep.notes:
            self._console.print(note, style="yellow")
        if npu and npu.skipped:
            self._console.print(f"Skipped: {describe(npu.skipped)}.", style="yellow")

    def end(self, *, succeeded: bool) -> None:
        # Imported late, so that bad input is refused without waiting for pandas.
        from tilesweep.deliver.summary import print_summary
        from tilesweep.pipeline.publish import is_published

        if self._progress:
            self._progress.stop()
        if self._interrupted:
            print("tilesweep: interrupted. Run the same command to resume.", file=sys.stderr)
            return
        if is_published(self.work) and (succeeded or list(self._failed_jobs) == [_LAST_RULE]):
            if self._progress and not self._progress.any_work:
                self._console.print("Nothing to be done: these results are up to date.")
            self._console.print()
            print_summary(self._console, self.work.tables, self.work.published)
            if succeeded:
                self._console.print(f"Next:  {self._next_command()}", soft_wrap=True)
        for rule, log in self._failed_jobs.items():
            lines = Path(log).read_text(errors="replace").splitlines() if Path(log).exists() else []
            tail = "\n".join(lines[-_LOG_TAIL_LINES:]) or "It printed nothing."
            where = "" if rule == _LAST_RULE else f"the {rule} stage failed (log: {log}):\n"
            print(f"tilesweep: {where}{tail}", file=sys.stderr)

    def _worth_showing(self, record: logging.LogRecord) -> bool:
        """Keep Snakemake's warnings and errors, except those that `end` words better."""
        fields: dict[str, Any] = vars(record)
        if fields.get("event") == "job_error" and fields["log"]:
            self._failed_jobs.setdefault(fields["rule_name"], str(fields["log"][0]))
        self._interrupted |= str(record.msg).startswith("Terminating processes on user request")
        explained = (
            self._failed_jobs or self._interrupted or "CalledProcessError" in str(record.msg)
        )
        return record.levelno >= logging.WARNING and not explained

    def _next_command(self) -> str:
        words = _next_settings(self.sweep, self._given)
        tilesweep = Path(sys.executable).with_name("tilesweep")
        in_this_folder = tilesweep.is_relative_to(Path.cwd()) and tilesweep.exists()
        program = str(tilesweep.relative_to(Path.cwd())) if in_this_folder else "tilesweep"
        return shlex.join([program, "run", *words])


def _next_settings(sweep: Sweep, given: Mapping[str, Any]) -> list[str]:
    """Suggest a real layer to someone who ran the defaults, and a deeper search to anyone else."""
    kept = {key: value for key, value in given.items() if value is not None}
    if "shapes" not in kept and not kept.keys() & {"families", "space", "op"} and sweep.toolchains:
        kept |= {"name": "qkv", "shapes": "128x6144x4096", "dtype": "bf16", "layout": "rc"}
    elif sweep.search == "guided" and sweep.budget < sweep.kernel_count:
        kept["budget"] = min(4 * sweep.budget, 1_000_000)
    else:
        kept |= {"name": f"{sweep.name[:70]}-wide", "space": "wide", "search": "guided"}
    return [f"{key}={_as_argument(value)}" for key, value in kept.items()]


def _as_argument(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) + "," * (len(value) == 1 and str(value[0]).isdecimal())
    return str(value).replace("'", "") if isinstance(value, dict) else str(value)
