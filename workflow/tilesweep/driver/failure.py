"""A failed job, read from Snakemake's log record and worded for the user."""

import errno
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilesweep.core.errors import explain

LAST_RULE = "all"
_LOG_TAIL_LINES = 15


@dataclass(frozen=True)
class JobFailure:
    rule: str
    logs: tuple[Path, ...]
    """The rule's own, then any that the cluster kept of the job around it."""
    from_scheduler: str

    @classmethod
    def in_record(cls, record: logging.LogRecord) -> "JobFailure | None":
        fields: dict[str, Any] = vars(record)
        if fields.get("event") != "job_error" or not fields["log"]:
            return None
        said = str(fields.get("rule_msg") or "").partition("    sbatch call:")[0]
        if not said.startswith("SLURM sbatch failed"):
            said = said.partition("\n")[0]
        said = said.partition("Detailed failure")[0].partition("For further")[0].strip()
        logs = tuple(Path(str(log).split(" (")[0]) for log in fields["log"])
        return cls(fields["rule_name"], logs, said)

    def __str__(self) -> str:
        # A job that fails before its rule starts leaves only the cluster's log.
        written = (each for each in self.logs if each.exists() and each.stat().st_size)
        log = next(written, self.logs[0])
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        tail = "\n".join(lines[-_LOG_TAIL_LINES:])
        folder = next(filter(Path.exists, log.parents))
        # Then the job could not write why it failed.
        if not tail and shutil.disk_usage(folder).free < 1 << 20:
            tail = explain(OSError(errno.ENOSPC, "", str(folder)))
        where = "" if self.rule == LAST_RULE else f"the {self.rule} stage failed (log: {log}):\n"
        return where + (
            "\n".join(filter(None, [tail, self.from_scheduler])) or "It printed nothing."
        )
