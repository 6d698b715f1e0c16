"""Retries that cross a limit, with our executor over a stand-in for the plugin and for Slurm."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import snakemake_executor_plugin_slurm as plugin

from tilesweep.core.slurm import QueuedJob
from tilesweep.driver.slurm import executor

FIRST, DOUBLED = (20, 1000), (40, 2000)
TOO_LONG = "QOSMaxWallDurationPerJobLimit"


class Resources(SimpleNamespace):
    def get(self, name, default=None):
        return getattr(self, name, default)


class Site:
    """Takes one job. A request over `most` waits for `reason`, or with none sbatch refuses it."""

    def __init__(self, patch, most, reason):
        self.most, self.reason = most, reason
        self.requests, self.queue, self.active, self.errors, self.fatal = [], {}, [], [], []
        self.job = Mock(priority=0)

        async def none_has_ended(_, active):
            for each in active:
                yield each

        for name, method in {
            "__init__": lambda _: None,
            "run_jobs": lambda ours, jobs: ours.run_job(*jobs),
            "run_job": lambda _, job: self._sbatch(job),
            "check_active_jobs": none_has_ended,
            "_report_job_error_threadsafe": lambda _, job, msg: self.errors.append(msg),
        }.items():
            patch.setattr(plugin.Executor, name, method)
        patch.setattr(executor, "time_limit_minutes", lambda _: None)
        patch.setattr(executor, "queued_jobs", lambda _: dict(self.queue))
        patch.setattr(executor, "ask", lambda scancel, job_id: self.queue.pop(job_id))
        hooks = executor.RunHooks(list, lambda _: None, self.fatal.append)
        self.executor = type("Executor", (executor._SlurmExecutor,), {"hooks": hooks})()
        vars(self.executor).update(
            workflow=Mock(),
            run_uuid="run",
            _failed_nodes=set(),
            _submitted_job_clusters=set(),
            _job_submission_executor=SimpleNamespace(submit=lambda run, job: run(job)),
        )

    def attempt(self, request):
        """Submit the job, and look at the queue a few times. Return what was requested."""
        self.requests, self.queue, self.active = [], {}, []
        self.job.resources = Resources(runtime=request[0], mem_mb=request[1])
        self.executor.run_jobs([self.job])
        for _ in range(6):
            asyncio.run(self._look())
        return self.requests

    async def _look(self):
        active, self.active = self.active, []
        self.active += [each async for each in self.executor.check_active_jobs(active)]

    def _sbatch(self, job):
        self.requests.append(request := (job.resources.runtime, job.resources.mem_mb))
        fits = all(asked <= most for asked, most in zip(request, self.most, strict=True))
        submitted = SimpleNamespace(job=job, external_jobid=str(request))
        if fits or self.reason:
            self.queue[str(request)] = QueuedJob("p", "much", "" if fits else self.reason)
            self.active.append(submitted)
        else:
            self.executor._report_job_error_threadsafe(submitted, "SLURM sbatch failed. Too much.")


@pytest.mark.parametrize(
    ("most", "reason", "requests"),
    [
        (DOUBLED, TOO_LONG, [DOUBLED]),
        ((30, 2000), TOO_LONG, [DOUBLED, (20, 2000)]),
        ((40, 1500), "MaxMemPerLimit", [DOUBLED, FIRST]),
        ((40, 1500), None, [DOUBLED, FIRST]),
        ((30, 1500), "Resources", [DOUBLED]),
    ],
    ids=["fits", "too-long", "too-large", "refused-by-sbatch", "only-waits"],
)
def test_a_retry_over_a_limit_goes_back_to_the_first_request(monkeypatch, most, reason, requests):
    site = Site(monkeypatch, most, reason)
    assert site.attempt(FIRST) == [FIRST]
    assert site.attempt(DOUBLED) == requests
    assert list(site.queue) == [job.external_jobid for job in site.active] == [str(requests[-1])]
    assert site.attempt(DOUBLED) == requests[-1:]
    assert (site.errors, site.fatal) == ([], [])


@pytest.mark.parametrize(("reason", "names_it"), [(TOO_LONG, True), ("MaxMemPerLimit", False)])
def test_a_first_request_that_is_too_long_names_job_time(monkeypatch, reason, names_it):
    site = Site(monkeypatch, (10, 500), reason)
    assert site.attempt(FIRST) == [FIRST]
    (message,) = site.fatal
    assert message.startswith("Slurm will never start")
    assert ("job_time" in message) == names_it


def test_a_refused_first_request_is_an_error(monkeypatch):
    site = Site(monkeypatch, (10, 500), None)
    assert (site.attempt(FIRST), len(site.errors)) == ([FIRST], 1)
