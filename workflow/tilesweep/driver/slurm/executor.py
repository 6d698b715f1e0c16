"""Snakemake's Slurm executor, made to cope with sites' limits, preemption and refused nodes.

It uses private names of the plugin, so pyproject.toml pins the plugin's minor version.
"""

import asyncio
import contextlib
import functools
import os
import shlex
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass
from typing import Any

import snakemake_executor_plugin_slurm as slurm_plugin
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_interface_common.exceptions import WorkflowError

from tilesweep.core.errors import UserError
from tilesweep.core.slurm import QueuedJob, ask, queued_jobs, time_limit_minutes
from tilesweep.driver.slurm.reasons import (
    LIMITS_ON_ONE_USER,
    can_never_start,
    is_permanent,
    is_time_limit,
    submit_limit_in,
)

# Its wait between two looks at the queue grows to 3 minutes, for which every card would stand idle
# at the end of a round. Ours grows to this many times the first.
_LONGEST_WAIT = 2
# More than one, since the user's last job may have ended just after sbatch counted it.
_REFUSALS_WITH_AN_EMPTY_QUEUE = 3
# The resources that a retry asks more of.
_TIME, _MEMORY = "runtime", "mem_mb"


@dataclass(frozen=True)
class RunHooks:
    """What the executor needs from the run. It calls these from several threads."""

    refused_nodes: Callable[[], Collection[str]]
    show: Callable[[str], None]
    fail: Callable[[str], None]
    """Takes why the run can't go on, just before the executor ends it."""


def install_executor(plugin: Any, hooks: RunHooks) -> None:
    """Put our executor in the plugin's place, before the scheduler starts.

    The plugin keeps its name and its flags.
    """
    plugin.executor = type("Executor", (_SlurmExecutor,), {"hooks": hooks})
    slurm_plugin.set_gres_string = _gres_option


def _gres_option(job: Any) -> str:
    """Return sbatch's option for a job's GRES. The plugin refuses a type that has a dash."""
    gres = job.resources.get("gres") or ""
    return f" --gres={shlex.quote(gres)}" if "-" in gres else str(set_gres_string(job))


class _SlurmExecutor(slurm_plugin.Executor):  # type: ignore[misc]
    hooks: RunHooks

    def __init__(self, *arguments: Any) -> None:
        self._gone: frozenset[str] = frozenset()
        self._reported: set[str] = set()
        self._last_queue: dict[str, QueuedJob] = {}
        self._limit_met_by: dict[Any, str] = {}
        self._first_requests: dict[Any, dict[str, int]] = {}
        self._caps: dict[Any, dict[str, int]] = {}
        self._to_submit_again: set[Any] = set()
        self._show_once = functools.cache(self.hooks.show)
        self._time_limit_minutes = functools.cache(time_limit_minutes)
        self._stopping = threading.Event()
        self._has_failed = False
        super().__init__(*arguments)

    def additional_general_args(self) -> str:
        """Have a job run its rule in the batch script itself, which has all of its CPUs and cards.

        The plugin would go through a second Snakemake, which drops $SLURM_CONF and then calls srun.
        Only that one can tell the tasks of an array apart.
        """
        return str(super().additional_general_args()) if self.array_jobs else "--executor local"

    def run_jobs(self, jobs: list[Any]) -> None:
        self._failed_nodes: set[str] = self._failed_nodes | set(self.hooks.refused_nodes())
        if self.workflow.executor_settings.no_account:
            # Or it guesses one from the user's last jobs, whatever that flag says.
            self._fallback_account_arg = ""
        for job in jobs:
            self._fit_time_to_partition(job)
            request = {name: job.resources.get(name) or 0 for name in (_TIME, _MEMORY)}
            self._first_requests.setdefault(job, request)
            self._apply_caps(job)
        super().run_jobs(sorted(jobs, key=lambda job: -job.priority))

    def _fit_time_to_partition(self, job: Any) -> None:
        """Lower a job's time to its partition's limit. Slurm would queue a longer one for ever."""
        resources = job.resources
        with contextlib.suppress(UserError):
            limit = self._time_limit_minutes(str(resources.get("slurm_partition") or ""))
            if limit and resources.get("runtime", 0) > limit:
                resources.runtime = limit

    def _reduce_to_first_request(self, job: Any, reason: str = "") -> bool:
        """Lower a retry's request to its first try's, for good. Return whether that changed it.

        If Slurm's `reason` blames only the time, the retry keeps its extra memory.
        """
        first = self._first_requests.get(job, {})
        grown = {name: first[name] for name in first if 0 < first[name] < job.resources.get(name)}
        if _TIME in grown and is_time_limit(reason):
            grown = {_TIME: grown[_TIME]}
        if grown:
            self._caps[job] = self._caps.get(job, {}) | grown
            self._apply_caps(job)
            self._show_once("Slurm won't run a retry's larger request. Going back to the first.")
        return bool(grown)

    def _apply_caps(self, job: Any) -> None:
        for name, amount in self._caps.get(job, {}).items():
            setattr(job.resources, name, amount)

    def run_job(self, job: Any) -> None:
        """Submit a job, again and again while a limit on submitted jobs keeps it out.

        The plugin has two threads for this, so the other jobs wait without asking Slurm.
        """
        with_empty_queue = 0
        while not self._stopping.is_set():
            super().run_job(job)
            if job in self._to_submit_again:
                self._to_submit_again.remove(job)
                continue
            if not (limit := self._limit_met_by.pop(job, None)):
                return
            is_hopeless = limit in LIMITS_ON_ONE_USER and _user_has_no_jobs()
            with_empty_queue = with_empty_queue + 1 if is_hopeless else 0
            if with_empty_queue == _REFUSALS_WITH_AN_EMPTY_QUEUE:
                self._end_run(
                    f"Slurm takes no job, though you have none in its queue: {limit}. "
                    "Check the account and the QOS."
                )
            elif not is_hopeless:
                self._show_once(f"Slurm takes no more jobs for now ({limit}). Waiting for room.")
            self._stopping.wait(self._first_wait_s)

    def _report_job_error_threadsafe(self, job_info: Any, msg: str) -> None:
        """Report that a job could not be submitted, unless `run_job` is to try it again."""
        if limit := submit_limit_in(msg.partition("sbatch call:")[0]):
            self._limit_met_by[job_info.job] = limit
        # Sites word their refusals freely, so any counts. An array is not `run_job`'s to submit.
        elif self._reduce_to_first_request(job_info.job) and msg.startswith("SLURM sbatch failed."):
            self._to_submit_again.add(job_info.job)
        else:
            super()._report_job_error_threadsafe(job_info, msg)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Fail a job that has left the queue in a way that the plugin would wait on for ever.

        It does so for one that is preempted and not requeued, cancelled by someone, or forgotten.
        """
        self._reported = set()
        async for _ in super().check_active_jobs(active_jobs):
            pass
        # Not those that it yields: while Slurm doesn't answer, it yields none and forgets them.
        waiting = [job for job in active_jobs if job.external_jobid not in self._reported]
        queued = self._queued() if waiting else None
        gone = frozenset(
            job.external_jobid
            for job in waiting
            if queued is not None and job.external_jobid not in queued
        )
        for job in waiting:
            # On the second look, since the plugin may not have seen it end yet.
            if job.external_jobid in gone & self._gone:
                message = f"Slurm job {job.external_jobid} was preempted, cancelled or lost."
                self.report_job_error(job, msg=message)
            elif not (pending := self._lasting_wait(job, queued or {})):
                yield job
            elif not self._replace_oversized_retry(job, pending):
                self._report_wait(job, pending)
                yield job
        self._gone, self._last_queue = gone, queued or {}

    def _lasting_wait(self, active: Any, queue: dict[str, QueuedJob]) -> QueuedJob | None:
        """Return a job's entry in the queue if it waits for the same reason as at the last look."""
        job = queue.get(active.external_jobid)
        is_lasting = job and job.reason and job == self._last_queue.get(active.external_jobid)
        return job if is_lasting else None

    def _replace_oversized_retry(self, active: Any, job: QueuedJob) -> bool:
        """Cancel a retry that is over a limit, and submit a smaller one. Return whether it did."""
        if not (is_permanent(job.reason) and self._reduce_to_first_request(active.job, job.reason)):
            return False
        # Should this fail, the old job waits on in the queue, and holds nothing.
        with contextlib.suppress(UserError):
            ask("scancel", active.external_jobid)
        with contextlib.suppress(RuntimeError):  # The run is ending, and takes no more jobs.
            self._job_submission_executor.submit(self.run_job, active.job)
        return True

    def _report_wait(self, active: Any, job: QueuedJob) -> None:
        """Say why a job waits, and end the run if it always will."""
        if not can_never_start(job):
            # After a comma comes a list of nodes, which keeps changing.
            reason = job.reason.partition(", Unavailable")[0]
            self._show_once(f"Jobs wait in partition {job.partition}: {reason}.")
            return
        advice = "Name another card_partition or cpu_partition, or check the account and QOS."
        if is_time_limit(job.reason):
            advice = (
                "Lower job_time, or use a partition or a QOS that allows more. "
                "Every job asks for over 10 minutes, and the survey for 13."
            )
        self._end_run(
            f"Slurm will never start the {active.job.name} job {active.external_jobid} in "
            f"partition {job.partition}: {job.reason}. It asks for {job.request}. {advice}"
        )

    def _end_run(self, why: str) -> None:
        """End the run at once, with no retry. Snakemake then calls `shutdown`."""
        if not self._stopping.is_set():
            self._stopping.set()
            self._has_failed = True
            self.hooks.fail(why)
            self.workflow.scheduler.executor_error_callback(WorkflowError(why))

    def report_job_success(self, job_info: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_error(job_info, msg, **details)

    @property
    def _first_wait_s(self) -> float:
        return float(self.workflow.executor_settings.init_seconds_before_status_checks)

    async def sleep(self) -> None:
        until = time.monotonic() + min(
            self.next_seconds_between_status_checks, _LONGEST_WAIT * self._first_wait_s
        )
        while self.wait and time.monotonic() < until:
            await asyncio.sleep(0.2)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """Cancel the run's jobs by name, since the plugin doesn't list those it is handling."""
        self._stopping.set()
        self._job_submission_executor.shutdown(cancel_futures=True)
        with contextlib.suppress(UserError):
            ask("scancel", f"--name={self.run_uuid}")
        if self._submitted_job_clusters:
            super().cancel_jobs(active_jobs)

    def shutdown(self) -> None:
        if self._has_failed:
            self.cancel_jobs(list(self.active_jobs))
        super().shutdown()

    def _queued(self) -> dict[str, QueuedJob] | None:
        """Return the jobs in the queue, or None if unknown, as for jobs on another cluster."""
        if not self._submitted_job_clusters:
            with contextlib.suppress(UserError):
                return queued_jobs(f"--name={self.run_uuid}")
        return None


def _user_has_no_jobs() -> bool:
    with contextlib.suppress(UserError):
        return not queued_jobs(f"--user={os.getuid()}")
    return False
