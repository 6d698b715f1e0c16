"""The Snakefile's Python side: it starts a run, keeps its time limit, and ends it."""

import atexit
import contextlib
import gc
import logging
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tilesweep.backends.registry import backend_of
from tilesweep.core.config.arguments import gather_config
from tilesweep.core.config.durations import seconds_in
from tilesweep.core.errors import UserError, explain
from tilesweep.core.machine import machine_resources
from tilesweep.driver.job_server import serving_jobs
from tilesweep.driver.resources import JobResources
from tilesweep.driver.slurm.environment import prepare_to_submit
from tilesweep.driver.survey_retries import SurveyRetries
from tilesweep.driver.targets import take_results_as_targets
from tilesweep.driver.terminal import Terminal
from tilesweep.stages.resume import prepare
from tilesweep.stages.survey import Request, SurveyResult
from tilesweep.stages.work.run import Run, claim
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.cache_folder import usable_cache_dir
from tilesweep.store.files import load, save
from tilesweep.sweep.placement import on_cluster
from tilesweep.sweep.resolve import check_without_device, load_settings, name_of, resolve
from tilesweep.sweep.sweep import Sweep

_RESULTS = Path("results")


class Driver:
    def __init__(self, workflow: Any) -> None:
        """Check the config of Snakemake's `workflow`. In a cluster's job, start nothing."""
        self._workflow, self._root = workflow, Path(str(workflow.basedir))
        self._began = time.monotonic()
        # Or every full collection, and the exit, would walk through all that was imported.
        gc.freeze()
        self._held = contextlib.ExitStack()
        self._run: Run | None = None
        self._sweep: Sweep | None = None
        self._on_cluster = self._timed_out = False
        self._refusal = ""
        self.needs, self.published = JobResources(), _RESULTS
        with _ending_on_errors():
            if workflow.is_main_process:
                self._read_settings()
            elif run := Run.that_started_us(_RESULTS):
                # Before Snakemake deletes this job's output, which a later run may have made.
                if run.is_over:
                    raise UserError("The run that submitted this job is over.")
                if run.request_file.exists():
                    self.needs.placement = load(run.request_file, Request).placement

    def _read_settings(self) -> None:
        # Not Snakemake's `config`, where `name=007` is 7 and maps from two places are merged.
        given = self._workflow.config_settings
        config = gather_config(given.configfiles, given.config_args)
        self._settings = settings = load_settings(config, self._root)
        self.published = _RESULTS / name_of(settings)
        self.needs = JobResources(settings.card_partition, settings.cpu_partition)
        self._terminal = Terminal(self._workflow, config)
        take_results_as_targets(self._workflow, self.published)

    def start(self) -> Run | None:
        """Start the run, now that Snakemake knows its executor. Return it if it needs a survey."""
        if not self._run:
            atexit.register(self._held.close)
            workflow, resources = self._workflow, self._workflow.resource_settings
            # A dry run hides the executor. Snakemake gives these two to a cluster's.
            self._on_cluster = workflow.non_local_exec or bool(
                workflow.dryrun and resources.nodes and resources.default_resources
            )
            with _ending_on_errors():
                self._run = self._start_on_cluster() if self._on_cluster else self._start_here()
        return self._run if self._on_cluster else None

    @property
    def _runs_jobs(self) -> bool:
        """Whether jobs will run.

        --dag, --lint, --report and their kin run none, and write nothing.
        """
        workflow = self._workflow
        return bool(workflow.executor_plugin) and not (workflow.dryrun or workflow.touch)

    def _start_here(self) -> Run:
        self._sweep = sweep = resolve(self._settings, self._root)
        self.needs.placement, self.needs.has_cards = sweep.placement, bool(sweep.device.cards)
        cards = len(sweep.device.free)
        for resource, total in (machine_resources() | {"npu": cards}).items():
            if resource not in self._workflow.global_resources:
                self._workflow.register_resource(resource, total)
        if not self._runs_jobs:
            return Run(self.published, 0)
        # Entered first, so that it ends last, when the run's end has stopped its jobs.
        self._held.enter_context(serving_jobs())
        run = self._claim()
        prepare(self.work, sweep)
        return run

    def _start_on_cluster(self) -> Run:
        settings, plugin = self._settings, self._workflow.executor_plugin
        is_slurm = plugin.name == "slurm"
        if is_slurm:
            prepare_to_submit()
        jobs = self._workflow.resource_settings.nodes
        self.needs.placement = placement = on_cluster(settings, jobs, is_slurm=is_slurm)
        check_without_device(settings)
        if not self._runs_jobs:
            return Run(self.published, 0)
        if is_slurm:
            _check_paths_for_slurm(sys.executable, self._root, Path.cwd())
        run = self._claim()
        if is_slurm:
            from tilesweep.driver.slurm.executor import RunHooks, install_executor

            install_executor(plugin, RunHooks(run.refused_nodes, self._terminal.warn, self._fail))
        self._watch_survey(run)
        # Jobs inherit our environment, and this would name cards that are not theirs.
        os.environ.pop(backend_of(settings.arch).api.variable, None)
        save(run.request_file, Request(settings, placement, self._root))
        return run

    def _watch_survey(self, run: Run) -> None:
        # Made now, since NFS would remember for a while that it was missing.
        run.refusals_folder.mkdir(parents=True, exist_ok=True)
        retries = SurveyRetries(self._workflow.get_rule("survey"), run, self._terminal.warn)
        logger = logging.getLogger("snakemake.logging")
        logger.addHandler(retries)
        self._held.callback(logger.removeHandler, retries)

    def _fail(self, why: str) -> None:
        """Have `end` give this message, and no other."""
        self._refusal = why
        self._terminal.mute_snakemake()

    def _claim(self) -> Run:
        cache = Cache(usable_cache_dir(self._settings.cache_dir))
        self._terminal.watch(self.published)
        run = self._held.enter_context(claim(self.published, self._settings.part))
        self._held.enter_context(cache.in_use())
        self._held.enter_context(run.announced(to_this_machine=not self._on_cluster))
        return run

    @property
    def sweep(self) -> Sweep:
        """The resolved sweep. On a cluster it is known only after the survey."""
        if not self._sweep:
            assert self._run
            finding = load(self._run.survey_file, SurveyResult)
            if finding.error:
                # Snakemake takes this for Ctrl-C, and calls `end`.
                self._refusal = finding.error
                sys.exit(1)
            self._sweep = Workspace.named(self.published.name, finding.fingerprint).sweep()
            self._terminal.announce(self._sweep)
        return self._sweep

    @property
    def work(self) -> Workspace:
        return Workspace.of(self.sweep)

    def begin(self) -> None:
        self._terminal.announce(self._sweep)
        if limit := self._settings.time_limit:
            left_s = self._began + seconds_in(limit) - time.monotonic()
            signal.signal(signal.SIGALRM, self._time_is_up)
            signal.setitimer(signal.ITIMER_REAL, max(left_s, 0.5))

    def _time_is_up(self, *_: object) -> None:
        """End the run, which ends its jobs. Snakemake cancels those in the queue, as for Ctrl-C."""
        assert self._run
        self._timed_out = True
        self._run.end()
        raise KeyboardInterrupt

    def end(self, *, succeeded: bool) -> None:
        if self._settings.time_limit:
            signal.setitimer(signal.ITIMER_REAL, 0)
        work = self.work if self._sweep else None
        with self._held:
            if self._refusal:
                self._terminal.stop()
                sys.exit(f"tilesweep: {self._refusal}")
            if self._timed_out and not succeeded:
                self._stop_early(work)
            self._terminal.end(work, self._sweep, succeeded=succeeded)

    def _stop_early(self, work: Workspace | None) -> None:
        """Publish the best so far, and exit here, since to Snakemake this run has failed."""
        # Imported late, so that bad input is refused without waiting for pandas.
        from tilesweep.stages.stop import publish_so_far

        self._terminal.stop()
        with _ending_on_errors():
            try:
                publish_so_far(work)
            finally:
                if work and work.is_published:
                    self._terminal.summarise(work)
        sys.exit(0)


@contextlib.contextmanager
def _ending_on_errors() -> Iterator[None]:
    """Exit with an error's message alone, to which Snakemake would add a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"tilesweep: {explain(error)}")


def _check_paths_for_slurm(*paths: str | Path) -> None:
    for path in paths:
        if odd := re.search(r"[\s'\"$`\\;&|<>()*?%{}]", str(path)):
            raise UserError(
                f"Snakemake's Slurm executor can't pass {path} to a job, because of the "
                f"{odd[0]!r} in it. Use a folder with a plainer name."
            )
