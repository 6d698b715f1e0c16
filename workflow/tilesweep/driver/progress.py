"""A progress bar per stage, fed by Snakemake's log records."""

import logging
import time
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
)

from tilesweep.stages.work.records import Plan
from tilesweep.stages.work.workspace import Workspace

_UNITS = {
    "survey": "",
    "probe": "",
    "enumerate": "",
    "plan": "rounds",
    "emit": "kernels",
    "compile": "kernels",
    "profile": "runs",
    "confirm": "",
    "aggregate": "",
    "deliver": "",
}
_SHARD_FILES = {"emit": "emitted", "compile": "built", "profile": "profiled"}
_LINE_EVERY_S = 30
_LONG_COMPILE_S = 300


class StageProgress(logging.Handler):
    """Shows the bars on a terminal while jobs run. A file or a pipe gets a line now and then."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._bars = Progress(
            SpinnerColumn(finished_text=" "),
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[unit]}"),
            console=console,
            refresh_per_second=4,
            transient=True,
            disable=not console.is_terminal,
        )
        self._running: dict[int, tuple[str, dict[str, str]]] = {}
        self._counted_rounds: set[str] = set()
        self._done = dict.fromkeys(_UNITS, 0)
        self._total = dict.fromkeys(_UNITS, 0)
        self._last_line = time.monotonic()

    @property
    def any_work(self) -> bool:
        return any(total for stage, total in self._total.items() if stage != "survey")

    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, Any] = vars(record)
        if fields.get("event") == "job_info" and fields["rule_name"] in _UNITS:
            # Not again for a job that is retried.
            if fields["jobid"] not in self._running:
                self._running[fields["jobid"]] = fields["rule_name"], fields["wildcards"]
                self._started(fields["rule_name"], fields["wildcards"])
        elif fields.get("event") == "job_finished" and fields["job_id"] in self._running:
            self._finished(*self._running.pop(fields["job_id"]))

    def stop(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def _started(self, stage: str, wildcards: dict[str, str]) -> None:
        if not self._bars.tasks:
            for name, unit in _UNITS.items():
                self._bars.add_task(name, visible=False, unit=unit)
            self._bars.start()
        if stage not in _SHARD_FILES:
            self._total[stage] += 1
        elif wildcards["round"] not in self._counted_rounds:
            self._count_round(_workspace(wildcards), wildcards["round"])
        self._show()

    def _count_round(self, work: Workspace, round_: str) -> None:
        """Add what is left of a round to the totals. An interrupted run may have done some."""
        self._counted_rounds.add(round_)
        if (seconds := sum(each.seconds for each in work.plan(round_).kernels)) > _LONG_COMPILE_S:
            self._console.print(
                f"Compiling this round takes about {seconds / 60:,.0f} CPU-minutes, less what is "
                "cached. A lower budget, or fewer families, takes less."
            )
        for stage, folder in _SHARD_FILES.items():
            for shard, amount in enumerate(_amounts(stage, work.plan(round_))):
                if not work.shard_file(folder, round_, shard).exists():
                    self._total[stage] += amount

    def _finished(self, stage: str, wildcards: dict[str, str]) -> None:
        if stage in _SHARD_FILES:
            self._done[stage] += _amounts(stage, _workspace(wildcards).plan(wildcards["round"]))[
                int(wildcards["shard"])
            ]
        else:
            self._done[stage] += 1
        self._show()
        is_due = stage in _SHARD_FILES and time.monotonic() > self._last_line + _LINE_EVERY_S
        if is_due and not self._console.is_terminal:
            self._last_line = time.monotonic()
            counts = [f"{name} {self._done[name]}/{self._total[name]}" for name in _SHARD_FILES]
            self._console.print(", ".join(counts))

    def _show(self) -> None:
        for stage, task in zip(_UNITS, self._bars.tasks, strict=True):
            done, total = self._done[stage], max(self._total[stage], self._done[stage])
            # A new total restarts a bar that was full, as when the next round is planned.
            if total != task.total:
                task.finished_time = None
            self._bars.update(task.id, total=total, completed=done, visible=total > 0)


def _workspace(wildcards: dict[str, str]) -> Workspace:
    return Workspace.named(wildcards["sweep"], wildcards["fingerprint"])


def _amounts(stage: str, plan: Plan) -> list[int]:
    if stage == "profile":
        return [shard.trials for shard in plan.shards]
    return [shard.kernels for shard in plan.kernels]
