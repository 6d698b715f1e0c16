"""Asking Slurm what the cluster has, and what it gave this job."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from tilesweep.core.commands import capture
from tilesweep.core.errors import UserError, suggest
from tilesweep.core.measurement import NodeError

_TIME_LIMIT_S = 60
# A controller times out when hundreds of jobs start together.
_PAUSES_S = (1, 5, 15)


class SlurmError(UserError):
    """A Slurm command failed, which says nothing about the node that ran it."""


@dataclass(frozen=True)
class QueuedJob:
    partition: str
    request: str
    """Its time, CPUs and memory, in words."""
    reason: str
    """Why it waits. Empty if it doesn't, or if Slurm has not said yet."""


def node_name() -> str:
    """Return Slurm's name for this machine, since several nodes may share a host name."""
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname()


@contextlib.contextmanager
def blaming_the_node() -> Iterator[None]:
    """Turn an error into a NodeError, so that the job is tried on another node."""
    try:
        yield
    except SlurmError:
        raise
    except UserError as error:
        raise NodeError(f"Node {node_name()} is refused: {error}") from None


def cards_by_node(key: str, partitions: str | None, gres: str | None) -> dict[str, int]:
    """Return each node of some partitions, or of the default one, with its count of a GRES.

    `key` is the setting that named them.
    """
    listing = ask("sinfo", "--noheader", "--Node", "--all", "--format=%N|%P|%G")
    rows = [line.strip().split("|") for line in listing.splitlines() if line.count("|") == 2]
    known = {partition.rstrip("*") for _, partition, _ in rows}
    wanted = partitions.split(",") if partitions else [p[:-1] for _, p, _ in rows if p[-1] == "*"]
    for name in wanted:
        if name not in known:
            raise UserError(f"{key}: Slurm has no partition {name!r}. {suggest(name, known)}")
    return {
        node: _count(resources, gres) if gres else 0
        for node, partition, resources in rows
        if not wanted or partition.rstrip("*") in wanted
    }


def time_limit_minutes(partitions: str | None) -> int | None:
    """Return the longest time that all of some partitions allow a job, or the default one does.

    None means that there is no limit.
    """
    listing = ask("sinfo", "--noheader", "--all", "--format=%P|%l")
    pattern = r"^([^|*\s]+)(\*?)\|(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):[0-9]+ *$"
    limits = [
        (int(days or 0) * 24 + int(hours or 0)) * 60 + int(minutes)
        for name, is_default, days, hours, minutes in re.findall(pattern, listing, re.MULTILINE)
        if (name in partitions.split(",") if partitions else is_default)
    ]
    return min(limits, default=None)


def queued_jobs(which: str) -> dict[str, QueuedJob]:
    """Return by id the unfinished jobs that an option of squeue picks, such as `--name=x`."""
    columns = "--format=%i|%T|%P|%l|%C|%m|%r"
    listing = ask("squeue", "--noheader", "--all", "--array", columns, which)
    rows = [line.strip().split("|", 6) for line in listing.splitlines() if line.count("|") >= 6]
    return {
        job: QueuedJob(
            partition,
            request=f"time {limit}, CPUs {cpus} and memory {memory}",
            reason=reason if state == "PENDING" and reason != "None" else "",
        )
        for job, state, partition, limit, cpus, memory, reason in rows
    }


def granted_indices(gres: str) -> list[int] | None:
    """Return this job's devices of a GRES on this node, or None if it is no job or has none.

    Slurm sets a variable for GPUs only. For any other GRES, the job's description is all there is.
    """
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return None
    description = _ask_patiently("scontrol", "--details", "show", "job", job)
    lines = re.findall(r"^ +Nodes=(\S+) .*?GRES(?:_IDX)?=(\S*)", description, re.MULTILINE)
    if len(lines) > 1:
        here = node_name()
        lines = [x for x in lines if here in ask("scontrol", "show", "hostnames", x[0]).split()]
    name = re.escape(gres.partition(":")[0])
    spans = ",".join(
        span
        for _, resources in lines
        for span in re.findall(rf"(?:^|,){name}(?::[^(,]*)?\(IDX:([0-9,-]+)\)", resources)
    )
    return expand_ranges(spans) or None


def expand_ranges(text: str) -> list[int]:
    """Read `0-1,4` as 0, 1 and 4."""
    spans = re.findall(r"([0-9]+)(?:-([0-9]+))?", text)
    return sorted({n for low, high in spans for n in range(int(low), int(high or low) + 1)})


def ask(*command: str) -> str:
    try:
        done = capture(command, _TIME_LIMIT_S)
    except FileNotFoundError:
        raise UserError(f"Slurm's {command[0]} is not on $PATH.") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"Slurm's {command[0]} doesn't run: {error}.") from None
    if done.returncode:
        raise SlurmError(f"Slurm's {command[0]} failed: {' '.join(done.stderr.split())[:300]}")
    return done.stdout


def _ask_patiently(*command: str) -> str:
    for pause_s in _PAUSES_S:
        with contextlib.suppress(SlurmError):
            return ask(*command)
        time.sleep(pause_s)
    return ask(*command)


def _count(resources: str, gres: str) -> int:
    """Count a node's devices of one GRES.

    `resources` is like `npu:910b:8(S:0-1),nic:2`, and `gres` a name with or without a type.
    """
    entries = re.sub(r"\([^)]*\)", "", resources).split(",")
    counts = [entry.rpartition(":")[2] for entry in entries if f"{entry}:".startswith(f"{gres}:")]
    return sum(int(count) if count.isdecimal() else 1 for count in counts)
