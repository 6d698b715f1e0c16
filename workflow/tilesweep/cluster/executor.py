"""Snakemake's Slurm executor, for machines that get preempted and nodes that we refuse."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Collection
from typing import Any

from snakemake_executor_plugin_slurm import Executor

from tilesweep.cluster.slurm import ask
from tilesweep.core.errors import UserError

# Its wait between two looks at the queue grows to 3 minutes, for which every card would stand idle
# at the end of a round. Ours grows to this many times the first.
_LONGEST_WAIT = 2


def harden(plugin: Any, refused_nodes: Callable[[], Collection[str]]) -> None:
    """Call this before the scheduler starts. The plugin keeps its name and its flags."""
    plugin.executor = type("Executor", (_Hardened,), {"refused_nodes": staticmethod(refused_nodes)})


class _Hardened(Executor):  # type: ignore[misc]
    refused_nodes: Callable[[], Collection[str]]

    def __init__(self, *arguments: Any) -> None:
        self._gone: frozenset[str] = frozenset()
        self._reported: set[str] = set()
        super().__init__(*arguments)

    def run_jobs(self, jobs: list[Any]) -> None:
        self._failed_nodes: set[str] = self._failed_nodes | set(self.refused_nodes())
        if self.workflow.executor_settings.no_account:
            # Or it guesses one from the user's last jobs, whatever that flag says.
            self._fallback_account_arg = ""
        super().run_jobs(sorted(jobs, key=lambda job: -job.priority))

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
            else:
                yield job
        self._gone = gone

    def report_job_success(self, job_info: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_error(job_info, msg, **details)

    async def sleep(self) -> None:
        first = self.workflow.executor_settings.init_seconds_before_status_checks
        until = time.monotonic() + min(
            self.next_seconds_between_status_checks, _LONGEST_WAIT * first
        )
        while self.wait and time.monotonic() < until:
            await asyncio.sleep(0.2)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """By name, since the plugin's list lacks the jobs that it is submitting or checking."""
        self._job_submission_executor.shutdown(cancel_futures=True)
        with contextlib.suppress(UserError):
            ask("scancel", f"--name={self.run_uuid}")
        if self._submitted_job_clusters:
            super().cancel_jobs(active_jobs)

    def _queued(self) -> set[str] | None:
        """None if that is unknown, as it is for jobs that went to another cluster."""
        if not self._submitted_job_clusters:
            with contextlib.suppress(UserError):
                options = ("--noheader", "--all", "--array", "--format=%i")
                return set(ask("squeue", *options, f"--name={self.run_uuid}").split())
        return None
