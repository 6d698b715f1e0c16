"""The command of every rule: `python job_client.py STAGE FOLDER [INDEX ...]`.

On one machine it has the run's job server do the work, and so it imports next to nothing. A job
of a cluster, or one that is started by hand, does the work itself.
"""

import contextlib
import json
import os
import signal
import socket
import sys

SERVER_VARIABLE = "TILESWEEP_JOB_SERVER"
"""Has the folder of the server's socket, which only its user can enter."""
SOCKET = "jobs"


def run_on_server(folder: str, arguments: list[str]) -> int:
    """Have the server run a job with our output and environment, and return its exit status."""
    with socket.socket(socket.AF_UNIX) as connection:
        with contextlib.chdir(folder):
            connection.connect(SOCKET)
        # The job gets Ctrl-C itself, and takes a closed connection for SIGTERM. Wait for its end.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: connection.shutdown(socket.SHUT_WR))
        socket.send_fds(connection, [b"."], [sys.stdout.fileno(), sys.stderr.fileno()])
        connection.sendall(json.dumps([arguments, os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
        if status := connection.recv(1):
            return status[0]
    print("The job's process was killed, as when memory runs out.", file=sys.stderr)
    return 1


def main() -> int:
    if folder := os.environ.get(SERVER_VARIABLE):
        try:
            return run_on_server(folder, sys.argv[1:])
        except (ConnectionError, FileNotFoundError):
            print("The run's job server is gone. Run the same command to resume.", file=sys.stderr)
            return 1
    from tilesweep.stages.job import run_job

    return run_job(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
