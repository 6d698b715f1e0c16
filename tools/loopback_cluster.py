"""A real Slurm cluster of four nodes on loopback, with two emulated cards each.

    python3 tools/loopback_cluster.py start|stop [FOLDER]

It needs Debian's slurm-wlm and munge, and touches nothing outside its folder. Jobs run as the user
who starts it, and only that user can submit them.
"""

import contextlib
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

NODES = ("n1", "n2", "n3", "n4")
CARD_TYPE = "emulated-910b"
DEFAULT_FOLDER = Path(f"/tmp/tilesweep-cluster-{os.getuid()}")

_SEARCH = "/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"
_COMMANDS = ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_PROGRAMS = (*_COMMANDS, "slurmctld", "slurmd", "munged", "mungekey")

# Short time-outs, so that a lost node's job is running again within a minute.
_CONFIGURATION = """\
ClusterName=tilesweep
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.sock,cred_expire=15
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
SlurmdParameters=config_overrides
SlurmdTimeout=20
ReturnToService=2
KillWait=3
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={folder}/prolog
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=256
SchedulerParameters=batch_sched_delay=0,sched_interval=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=npu
NodeName=DEFAULT CPUs=4 RealMemory=8000 Gres=npu:{card_type}:2
{nodes}
PartitionName=npu Nodes=ALL Default=YES
PartitionName=cpu Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=hidden Nodes=ALL Hidden=YES
PartitionName=short Nodes=ALL MaxTime=5
"""

# Real nodes have a /tmp each. A node's file `env` may set more, such as another driver.
_PROLOG = """\
#!/bin/sh
echo "export TILESWEEP_LOCK_DIR={folder}/$SLURMD_NODENAME/locks"
cat "{folder}/$SLURMD_NODENAME/env" 2>/dev/null
exit 0
"""

# Slurm hides nothing from the user who runs it. This hides what it would from anyone else.
_SQUEUE = """\
#!/bin/sh
case " $* ${{SQUEUE_ALL+--all}} " in
*" --all "* | *" -a "*) exec {squeue} "$@" ;;
esac
SQUEUE_PARTITION=${{SQUEUE_PARTITION-npu,cpu,urgent,short}} exec {squeue} "$@"
"""

# A real limit on submitted jobs needs a database. This refuses a job in the same words.
_SBATCH = """\
#!/bin/sh
[ -f {folder}/submit-limit ] || exec {sbatch} "$@"
exec 9>>{folder}/refused-jobs
flock 9
if [ "$({squeue} --noheader --all | wc -l)" -ge "$(cat {folder}/submit-limit)" ]; then
    echo >&9
    echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
    echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" \\
        "(job submit limit, user's size and/or time limits)" >&2
    exit 1
fi
{sbatch} "$@"
"""


class ClusterError(Exception):
    pass


def why_unavailable() -> str | None:
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=_SEARCH)]:
        return f"Slurm is absent: there is no {missing[0]}. Run 'apt install slurm-wlm munge'."
    # Slurm's daemons listen on the address of the host's name, whatever NodeAddr says.
    listed = _run("/usr/bin/getent", "-s", "files", "ahostsv4", socket.gethostname(), check=False)
    if not listed.startswith("127.0.0.1 "):
        return (
            f"Slurm would listen beyond 127.0.0.1. Map {socket.gethostname()} to it in /etc/hosts."
        )
    return None


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.bin = self.folder / "bin"
        """Stand-ins for squeue and sbatch. On $PATH, they treat its owner as an ordinary user."""
        # A Slurm command that has lost $SLURM_CONF would ask DNS for a controller.
        self.environment = {
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "RES_OPTIONS": "attempts:0",
        }

    def start(self) -> None:
        if reason := why_unavailable():
            raise ClusterError(reason)
        if not re.fullmatch(r"[\w/.-]{1,80}", str(self.folder)):
            raise ClusterError("The folder holds sockets, so give it a short path with no spaces.")
        if self.folder.exists():
            raise ClusterError(f"{self.folder} exists. Stop its cluster, or name another folder.")
        self._configure()
        try:
            self._start_munge()
            self._daemon("slurmctld")
            for node in NODES:
                self.start_node(node)
        except BaseException:
            self.stop()
            raise

    def start_node(self, node: str) -> None:
        self._daemon("slurmd", "-c", "-N", node)
        state = ("sinfo", "--noheader", f"--nodes={node}", "--format=%T")
        if not _wait(lambda: self.ask(*state, check=False).split()[:1] == ["idle"], 60):
            raise ClusterError(
                f"{node} didn't come up:\n{(self.folder / f'{node}.log').read_text()}"
            )

    def kill_node(self, node: str) -> None:
        """As a power cut would: its daemon and its jobs end, and tell nobody."""
        steps = [pid for pid in _processes() if _has_open(pid, self.folder / f"{node}.log")]
        for pid in [*steps, *_descendants(steps)]:
            _signal(pid, signal.SIGKILL)

    def stop(self) -> None:
        if not (self.folder / "slurm.conf").is_file() or not (self.folder / "prolog").is_file():
            raise ClusterError(f"There is no test cluster in {self.folder}.")
        if self._pid("slurmctld"):
            self.ask("scancel", f"--user={getpass.getuser()}", check=False)
            _wait(lambda: not self.ask("squeue", "--noheader", "--states=R,CG", check=False), 15)
        for node in NODES:
            self.kill_node(node)
        for daemon in ("slurmctld", "munged"):
            if pid := self._pid(daemon):
                _signal(pid, signal.SIGKILL)
        shutil.rmtree(self.folder)

    def ask(self, command: str, *arguments: str, check: bool = True) -> str:
        """Run one of Slurm's commands, with none of the caller's defaults for it."""
        environment = {"PATH": _SEARCH} | self.environment
        return _run(_program(command), *arguments, check=check, environment=environment)

    def limit_submitted_jobs(self, most: int) -> None:
        """Have the stand-in sbatch refuse a job while the queue has this many."""
        (self.folder / "submit-limit").write_text(str(most))

    def refused_jobs(self) -> int:
        """Return how often that limit has refused a job."""
        return len(_read(f"{self.folder}/refused-jobs"))

    def _configure(self) -> None:
        folder, ports = self.folder, _free_ports(1 + len(NODES))
        self.folder.mkdir(parents=True, mode=0o700)
        for name in ("bin", "dev", "state", *NODES):
            (folder / name).mkdir()
        nodes = "\n".join(
            f"NodeName={n} NodeHostname=localhost NodeAddr=127.0.0.1 Port={p}"
            for n, p in zip(NODES, ports[1:], strict=True)
        )
        text = _CONFIGURATION.format(
            folder=folder, user=getpass.getuser(), ports=ports, nodes=nodes, card_type=CARD_TYPE
        )
        (folder / "slurm.conf").write_text(text)
        for node in NODES:
            for card in (0, 1):
                (folder / "dev" / f"{node}-npu{card}").touch()
        cards = [
            f"NodeName={node} Name=npu Type={CARD_TYPE} File={folder}/dev/{node}-npu[0-1]\n"
            for node in NODES
        ]
        (folder / "gres.conf").write_text("".join(cards))
        _write_script(folder / "prolog", _PROLOG.format(folder=folder))
        real = {name: _program(name) for name in ("sbatch", "squeue")}
        _write_script(self.bin / "sbatch", _SBATCH.format(folder=folder, **real))
        _write_script(self.bin / "squeue", _SQUEUE.format(**real))

    def _start_munge(self) -> None:
        _run(_program("mungekey"), "--create", f"--keyfile={self.folder}/munge.key")
        names = {"key-file": "munge.key", "socket": "munge.sock", "seed-file": "munge.seed"}
        names |= {"pid-file": "munged.pid", "log-file": "munged.log"}
        # --force, since it wants a socket that every user can reach.
        self._daemon("munged", "--force", *(f"--{k}={self.folder}/{v}" for k, v in names.items()))

    def _daemon(self, name: str, *arguments: str) -> None:
        environment = {"PATH": _SEARCH} | self.environment
        with (self.folder / "start.log").open("w+") as log:
            command = [_program(name), *arguments]
            if subprocess.call(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ):
                log.seek(0)
                raise ClusterError(f"{name} didn't start: {log.read()}")

    def _pid(self, daemon: str) -> int | None:
        """Only if it is still that daemon, and not another process with its number."""
        pid = _read(f"{self.folder}/{daemon}.pid").strip()
        alive = pid.isdigit() and _has_open(int(pid), self.folder / f"{daemon}.log")
        return int(pid) if alive else None


def _program(name: str) -> str:
    return shutil.which(name, path=_SEARCH) or name


def _run(*command: str, check: bool = True, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if check and done.returncode:
        raise ClusterError(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return done.stdout


def _write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return met


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _processes() -> list[int]:
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdecimal()]


def _has_open(pid: int, log: Path) -> bool:
    """Slurm's and munge's daemons keep their log open, which tells ours from any others."""
    if not _read(f"/proc/{pid}/comm").startswith((b"slurm", b"munged")):
        return False
    with contextlib.suppress(OSError):
        return any(link.resolve() == log.resolve() for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def _descendants(roots: list[int]) -> list[int]:
    fields = {pid: _read(f"/proc/{pid}/stat").rpartition(b")")[2].split() for pid in _processes()}
    found = list(roots)
    for parent in found:
        found += [pid for pid, stat in fields.items() if stat and int(stat[1]) == parent]
    return found[len(roots) :]


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def main() -> None:
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("start", "stop"):
        sys.exit(__doc__)
    cluster = Cluster(Path(sys.argv[2]) if len(sys.argv) == 3 else DEFAULT_FOLDER)
    try:
        if sys.argv[1] == "stop":
            cluster.stop()
            print("Stopped.")
        else:
            cluster.start()
            print("Four nodes are up, with two emulated cards each. To use them:\n")
            print(f"  export SLURM_CONF={cluster.environment['SLURM_CONF']}")
            print("  .venv/bin/tilesweep run --profile slurm device=emulator job_time=2s")
    except (ClusterError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
