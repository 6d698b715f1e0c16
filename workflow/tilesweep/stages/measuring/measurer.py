"""What the stages that time kernels share: their device, and where results are kept."""

import functools
import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, replace

from tilesweep.core.digest import digest
from tilesweep.core.measurement import CardError, Measurement, Rigour
from tilesweep.core.status import L2Cache, Status
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.health import Health
from tilesweep.measure.cards.runner import Runner
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.measure.limits import time_limit_s
from tilesweep.measure.programs.trial import PROGRAM_METHOD, ProgramTrial, measure_program
from tilesweep.stages.work.nodes import device_here
from tilesweep.stages.work.records import Probe
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.cache import Cache
from tilesweep.store.journal import Entry, Record
from tilesweep.sweep.sweep import Sweep
from tilesweep.toolchain.batches import Build

MEASUREMENTS = "measurements"
FINAL_CHECKS = "final-checks"
"""A journal apart, so that a later search sees the same rows as the first one did."""
_MOST_LOSSES = 2

logger = logging.getLogger(__name__)


class CachedMeasurer:
    def __init__(self, work: Workspace, sweep: Sweep, probe: Probe | None = None) -> None:
        self.sweep = sweep
        probe = probe or work.probe()
        self._work, self._probe = work, probe
        self.cache = Cache(sweep.cache_dir)
        assert probe.runtime
        context = DeviceContext(sweep.device, probe.runtime, probe.timer, clocks=probe.clocks)
        self._runner = Runner(
            context, self.cache, sweep.chip, sweep.settings.seed, sweep.settings.timeout_s
        )
        self.labels = self._runner.labels
        if sweep.running and sweep.device.has_noise:
            # Nothing can flush L2 between a program's own copies and its launches.
            self.labels["l2_cache"] = L2Cache.WARM

        self._log = work.card_log(sweep)
        self._losses: Counter[str] = Counter()
        self._began_ns = work.began_ns()
        max_age_s = sweep.settings.max_age_s
        self._since_ns = 0 if max_age_s is None else self._began_ns - round(max_age_s * 1e9)
        # One writer to a journal, since each is a file.
        self._cached = functools.cache(self.cache.journal)
        self._provisional = functools.cache(Cache(work.attempt).journal)
        self._group = functools.cache(
            lambda kind, problem: self._runner.group(
                kind, sweep.problem(problem), *self._program_key(problem)
            )
        )

    def _program_key(self, problem: int) -> list[object]:
        """Return what else a result depends on, if the sweep tunes a program."""
        if not ((found := self._probe.program) and (running := self.sweep.running)):
            return []
        arguments = running.arguments_for(self.sweep.problem(problem).shape)
        as_written = found.as_written[problem]
        standards = asdict(as_written.standard), asdict(as_written.final_standard)
        return [PROGRAM_METHOD, arguments, running.files_digest, found.helpers, standards]

    def program_trial(self, problem: int, build: Build, *, final: bool = False) -> ProgramTrial:
        found, running = self._probe.program, self.sweep.running
        assert found
        assert running
        running.check_files()
        as_written = found.as_written[problem]
        return ProgramTrial(
            executable=self._work.cached_library(self.cache, str(build.library)),
            arguments=running.arguments_for(self.sweep.problem(problem).shape),
            files=running.files,
            helpers={name: self.cache.library_path(x) for name, x in found.helpers.items()},
            standard=as_written.final_standard if final else as_written.standard,
            limit_s=self.sweep.settings.timeout_s or round(20 + 10 * as_written.seconds),
            final=final,
        )

    def runner(self) -> Runner:
        """Return one for this job's cards. Raises NodeError if they are not like the sweep's."""
        work, sweep, runner, canary = self._work, self.sweep, self._runner, self._probe.canary
        for library in self._probe.libraries:
            work.cached_library(self.cache, library)
        runner = replace(runner, context=replace(runner.context, device=device_here(sweep)))
        reference = self.cache.library_path(canary.library) if canary else None
        self._losses = self._log.losses()
        health = Health(self._log, canary, reference)
        return replace(runner, width=sweep.placement.cards_per_job, health=health)

    def measure(
        self,
        supervisor: Supervisor,
        problem: int,
        name: str,
        build: Build,
        *,
        final: bool = False,
        sustained: bool = False,
    ) -> Measurement:
        """Check and time a kernel. One that cards fail under is given up after two of them."""
        trial = f"{problem} {name}"
        if self._losses[trial] >= _MOST_LOSSES:
            return Measurement(Status.DEVICE_FAULT, f"{_MOST_LOSSES} cards failed while it ran")
        if self.sweep.running:
            outcome = measure_program(supervisor, self.program_trial(problem, build, final=final))
            if (result := outcome.measurement).status is not Status.OK:
                words = result.status, result.detail, outcome.ending.last_lines
                logger.warning("%s on %s: %s: %s%s", name, self.sweep.problem(problem), *words)
            return result
        library = self._work.cached_library(self.cache, str(build.library))
        if not supervisor.has_worker:
            supervisor.start()
        tested, sampled = (
            self.sweep.problem(problem),
            self.sweep.task(problem).sampled and not final,
        )
        # A timeout_s that suits one launch of a sample would fail every winner.
        limit_s = (
            3 * max(self.sweep.settings.timeout_s or 0, time_limit_s(tested)) if final else None
        )
        rigour = Rigour.FINAL if final else self._usual_rigour(problem, name)
        try:
            return supervisor.measure(
                tested,
                library,
                name,
                arguments=build.arguments,
                sampled=sampled,
                rigour=rigour,
                limit_s=limit_s,
                sustained=sustained,
            )
        except CardError:
            self._losses[trial] += 1
            self._log.add_loss(trial)
            raise

    def _usual_rigour(self, problem: int, name: str) -> Rigour:
        """Return how strictly a kernel is checked during the search.

        On a card, one that stops working after its first launch would be the fastest. The
        emulator's times replay the launch that was checked. The vendor's operator never ships, and
        may keep partial sums in 16 bits.
        """
        is_ours_on_a_card = self.sweep.device.has_noise and name != self.sweep.vendor_kernel(
            problem
        )
        return Rigour.AGAIN if is_ours_on_a_card else Rigour.ONCE

    def key_of(self, problem: int, build: Build) -> str:
        """Return a measurement's key. A sample has its own, so it never stands for a full check."""
        return digest(build.key, "sample") if self.sweep.task(problem).sampled else build.key

    def withdraw(self, problem: int, key: str) -> None:
        """Make a cached measurement a miss from now on."""
        record = Measurement(Status.NOT_RUN, "its card was flagged").to_record()
        # A range's rows have the times of final checks too.
        for journal in (MEASUREMENTS, FINAL_CHECKS) if self.sweep.ranges else (MEASUREMENTS,):
            self.keep(journal, problem, key, record, cacheable=True)
        self._work.retry_marker.touch()

    def recall(
        self, kind: str, problem: int, keys: Collection[str], *, fresh: bool = False
    ) -> dict[str, Entry]:
        """Return the stored results of these keys. `fresh` takes none from before this sweep."""
        group = self._group(kind, problem)
        found = self._cached(group).latest(keys, self._began_ns if fresh else self._since_ns)
        found = {k: x for k, x in found.items() if _is_usable(x.record)}
        if provisional := self._provisional(group).latest(
            [key for key in keys if key not in found]
        ):
            self._work.retry_marker.touch()
        return found | provisional

    def keep(self, kind: str, problem: int, key: str, record: Record, *, cacheable: bool) -> Entry:
        """Store a result: in the cache, or if it is in doubt, only for resuming this sweep."""
        group = self._group(kind, problem)
        if cacheable and self.sweep.device.gives_cacheable_times:
            return self._cached(group).append(key, record)
        self._work.retry_marker.touch()
        return self._provisional(group).append(key, record)


def _is_usable(record: Record) -> bool:
    """Say whether a record is a hit: not withdrawn, and with a status that this release knows."""
    return record.get("status", Status.OK) in set(Status) - {Status.NOT_RUN}
