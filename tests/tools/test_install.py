import os
import shutil
import subprocess
import sys

import pytest


class Host:
    def __init__(self, folder, bundle):
        self.home = folder
        self.bundle = shutil.copytree(bundle, folder / "the bundle")
        self.folder = folder / "my tools"
        self.commands = folder / "commands"
        self.commands.mkdir()

    def fake(self, command, script):
        (self.commands / command).write_text(f"#!/bin/sh\n{script}\n")
        (self.commands / command).chmod(0o755)

    def install(self, **env):
        path = f"{self.commands}:{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "PYTHON": sys.executable, **env}
        command = ["sh", "the bundle/install.sh", self.folder.name]
        return subprocess.run(command, cwd=self.home, env=env, capture_output=True, text=True)

    def refusal(self, **env):
        before = set(self.home.rglob("*"))
        done = self.install(**env)
        assert done.returncode == 1
        assert "Traceback" not in done.stderr
        assert set(self.home.rglob("*")) == before
        return done.stderr


@pytest.fixture
def host(tmp_path, native_bundle):
    return Host(tmp_path, native_bundle)


@pytest.mark.long
def test_the_install_works_whatever_the_site_has_set_and_outlives_the_bundle(host):
    site = host.home / "site"
    (site / "plain-1.0.dist-info").mkdir(parents=True)
    (site / "plain-1.0.dist-info/METADATA").write_text("Name: plain\nVersion: 1.0\n")
    (site / "pip.conf").write_text("[install]\nuser = true\n")

    done = host.install(
        PYTHONPATH=str(site), PIP_CONFIG_FILE=str(site / "pip.conf"), PIP_TARGET=str(site)
    )

    assert done.returncode == 0, done.stderr
    shutil.rmtree(host.bundle)
    output = subprocess.check_output([host.folder / "bin/tilesweep"], text=True)
    assert output == f"1.0 {host.folder}\n"


@pytest.mark.parametrize(
    ("command", "script", "message"),
    [
        ("uname", "echo riscv64", "this host is riscv64"),
        ("getconf", "echo glibc 2.9", "needs glibc 2.17 or later, and this host has glibc 2.9"),
        ("getconf", "exit 1", "finds no glibc"),
        ("snake", "echo 3.9", "but snake is 3.9"),
        ("snake", "exit 1", "but snake is missing or unusable"),
    ],
)
def test_the_wrong_host_is_refused(host, command, script, message):
    host.fake(command, script)
    assert message in host.refusal(PYTHON="snake")


@pytest.mark.parametrize("pattern", ["wheels/plain-*", "wheels/pip-*", "requirements.txt"])
def test_a_changed_or_missing_file_is_named(host, pattern):
    (file,) = host.bundle.glob(pattern)
    file.write_bytes(file.read_bytes() + b"\n")
    assert f"{file.name}: FAILED" in host.refusal()
    file.unlink()
    assert "damaged or incomplete" in host.refusal()


def test_a_folder_in_use_is_left_alone(host):
    host.folder.mkdir()
    (host.folder / ".gitignore").write_text("mine")
    assert "is not empty" in host.refusal()
    assert (host.folder / ".gitignore").read_text() == "mine"


def test_a_file_is_not_replaced(host):
    host.folder.write_text("mine")
    assert "is not a folder" in host.refusal()
    assert host.folder.read_text() == "mine"


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.long
def test_a_failed_install_is_undone(host, exists):
    if exists:
        host.folder.mkdir()
    assert "was undone" in host.refusal(BREAK_TILESWEEP="1")
