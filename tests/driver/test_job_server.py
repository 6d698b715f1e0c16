"""A job that the server forks behaves as one that started its own Python."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from support import wait_until
from tilesweep.driver.job_client import SERVER_VARIABLE, SOCKET
from tilesweep.driver.job_server import serving_jobs
from tilesweep.stages.work.run import claim

JOB = [sys.executable, "-P", "-m", "tilesweep.driver.job_client", "plan"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Longer than a socket's address may be.
        patch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("long" * 30)))
        with serving_jobs():
            (process,) = [
                x for x in psutil.Process().children() if "job_server" in str(x.cmdline())
            ]
            yield process
    assert not process.is_running()


@pytest.fixture
def stuck_job(server, tmp_path):
    """A client, and its job, which waits to read a pipe."""
    with claim(tmp_path / "a2"):
        (work := tmp_path / "a2/.work/0").mkdir()
        os.mkfifo(work / "sweep.json")
        with subprocess.Popen([*JOB, work, "0"], stderr=subprocess.PIPE, text=True) as client:
            with (work / "sweep.json").open("w"):
                (job,) = [each for each in server.children() if is_working(each)]
                yield client, job
            client.kill()


def is_working(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_job_has_its_clients_folder_output_and_status(server, tmp_path):
    (tmp_path / "a2/.work/0/sweep.json").mkdir(parents=True)
    done = subprocess.run([*JOB, "a2/.work/0", "0"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Is a directory" in done.stderr) == (1, True)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_ends_with_its_client(stuck_job, stop):
    client, job = stuck_job
    client.send_signal(stop)
    assert "Stopped" in client.stderr.read()
    wait_until(lambda: not is_working(job))
    assert client.wait() != 0


def test_a_killed_job_fails_its_client(stuck_job):
    client, job = stuck_job
    job.kill()
    assert ("was killed" in client.stderr.read(), client.wait()) == (True, 1)


@pytest.mark.parametrize("has_socket", [True, False])
def test_a_dead_server_gives_a_message(tmp_path, monkeypatch, has_socket):
    monkeypatch.chdir(tmp_path)
    if has_socket:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(SOCKET)
    monkeypatch.setenv(SERVER_VARIABLE, str(tmp_path))
    done = subprocess.run([*JOB, "a2/.work/0", "0"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("The run's job server is gone")) == (1, True)


def test_jobs_do_without_a_server_where_there_are_no_sockets(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(socket.socket, "bind", refuse)
    monkeypatch.delenv(SERVER_VARIABLE, raising=False)
    with serving_jobs():
        assert SERVER_VARIABLE not in os.environ


def test_ctrl_c_as_the_server_starts_leaves_it_quiet(capfd, monkeypatch):
    monkeypatch.delenv(SERVER_VARIABLE, raising=False)
    others = psutil.Process().children()
    with serving_jobs():
        (server,) = [each for each in psutil.Process().children() if each not in others]
        wait_until(lambda: server.cpu_times().user > 0.02)
        server.send_signal(signal.SIGINT)
        wait_until(lambda: not is_working(server) or server.cpu_times().user > 0.3)
        assert is_working(server)
    assert capfd.readouterr().err == ""
