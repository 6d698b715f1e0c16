"""How often a cluster's survey job is tried."""

import logging
from collections.abc import Callable
from typing import Any

from tilesweep.driver.failure import JobFailure
from tilesweep.stages.work.run import Run

_MOST_RETRIES = 64


class SurveyRetries(logging.Handler):
    """Gives the survey one more try for each node that it refused, and shows each failed try.

    In a mixed partition, each try rules out one node that is not what `soc` or `driver` name.
    Snakemake logs a failure just before it decides whether to retry.
    """

    def __init__(self, rule: Any, run: Run, show: Callable[[str], None]) -> None:
        super().__init__()
        self._rule, self._run, self._show = rule, run, show
        self._usual_retries: int = rule.restart_times
        self._failures = 0

    def emit(self, record: logging.LogRecord) -> None:
        failure = JobFailure.in_record(record)
        if not failure or failure.rule != self._rule.name:
            return
        self._failures += 1
        retries = min(self._usual_retries + len(self._run.refused_nodes()), _MOST_RETRIES)
        self._rule.restart_times = retries
        # The last failure is shown as the run ends.
        if self._failures <= retries:
            self._show(f"Trying again, since {failure}")
