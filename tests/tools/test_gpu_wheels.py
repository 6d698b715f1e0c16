"""`make gpu-wheels`, and `make check-gpu` from those wheels on a Python that has no pip."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import ROOT
from user import BIN

PYTHON = f"3.{sys.version_info.minor}"
# It stands in for the checks. A sweep's jobs start Python as it does.
CHECKS = """
import subprocess, sys

job = "import headers, numpy, own, plain; print(plain.VERSION, numpy.VERSION, end=' ')"
subprocess.run([sys.executable, "-P", "-c", job], check=True)
print(sys.argv[1:])
"""


class Upload:
    """A tiny checkout with our Makefile and tools, and a host's virtual environment beside it."""

    def __init__(self, checkout):
        checkout.add_wheel("plain", "1.0", requires=["numpy"])
        checkout.add_wheel("headers", "1.0", requires=["unused"])
        checkout.add_wheel("numpy", "1.0", requires=["only-for-numpy"])
        checkout.depend_on(["plain", "numpy"], ["plain==1.0", "numpy==1.0", "headers==1.0"])
        self.index, self.folder = checkout.index, checkout.project
        with (self.folder / "pyproject.toml").open("a") as project:
            project.write('[project.optional-dependencies]\ncuda = ["headers"]\n')
        shutil.copy(ROOT / "Makefile", self.folder)
        shutil.copytree(ROOT / "tools", self.folder / "tools")
        for name, text in {"benchmarks/gpu_checks.py": CHECKS, "workflow/own.py": ""}.items():
            (self.folder / name).parent.mkdir()
            (self.folder / name).write_text(text)
        (self.folder / "workflow/tilesweep/native").mkdir(parents=True)

        host = self.folder.with_name("the host")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", host], check=True)
        self.python = host / "bin/python"
        self.site = host / sysconfig.get_path("purelib", "venv", {"base": "."})
        for name in ("numpy", "pandas", "pyarrow", "scipy"):
            (self.site / f"{name}.py").write_text("VERSION = 'hosts'")

    def make(self, *words):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "MAKE", "PYTHON"))}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_NO_CACHE_DIR": "1"}
        env["PIP_FIND_LINKS"] = self.index.as_uri()
        done = subprocess.run(
            ["make", *words], cwd=self.folder, env=env, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr
        return done

    def collect(self, *words):
        ours = ["--old-file=.venv/has-run", f"BIN={BIN}"]
        target = [f"PLATFORM={platform.machine()}", f"PYTHON_VERSION={PYTHON}"]
        return self.make("gpu-wheels", *ours, *target, *words)

    def check(self, *words):
        return self.make("check-gpu", f"PYTHON={self.python}", *words)


@pytest.fixture
def upload(checkout):
    if sys.platform != "linux":
        pytest.skip("CUDA is for Linux")
    return Upload(checkout)


@pytest.mark.long
def test_the_checks_run_on_the_hosts_packages_and_the_wheels_that_it_lacks(upload):
    assert upload.collect().returncode == 0
    names = sorted(wheel.name.partition("-")[0] for wheel in upload.folder.glob("gpu-wheels/*.whl"))
    assert names == ["headers", "pip", "plain"]
    shutil.rmtree(upload.index)

    first = upload.check("PHASE=tune", "TABLES=my tables", "CONFIG=budget=4")
    assert first.stdout == "1.0 hosts ['--phase=tune', '--tables=my tables', 'budget=4']\n"
    assert first.stderr.startswith("Installing 3 wheels")
    second = upload.check()
    assert (second.stdout, second.stderr) == ("1.0 hosts ['--tables=results/check-gpu']\n", "")
    assert not (upload.folder / ".venv").exists()


@pytest.mark.long
def test_wheels_that_do_not_suit_the_host_are_refused_with_the_fix(upload):
    assert upload.collect().returncode == 0
    (upload.site / "scipy.py").unlink()
    assert "lacks scipy, which gpu-wheels leaves to the host" in upload.check().stderr
    next(upload.folder.glob("gpu-wheels/plain-*")).unlink()
    assert "gpu-wheels lacks plain-1.0" in upload.check().stderr
    (upload.folder / "requirements.lock").write_text("plain==2.0")
    assert "made from another requirements.lock" in upload.check().stderr
    description = upload.folder / "gpu-wheels/wheels.json"
    description.write_text(description.read_text().replace(f'"{PYTHON}"', '"3.30"'))
    assert f"PYTHON_VERSION={PYTHON}" in upload.check().stderr
    description.unlink()
    refused = upload.check()
    assert refused.returncode
    assert "no readable wheels.json" in refused.stderr


def test_without_wheels_the_checks_install_from_the_index(upload):
    assert "pip install" in upload.check("--dry-run").stdout
    (upload.folder / "gpu-wheels").mkdir()
    assert "pip install" not in upload.check("--dry-run").stdout
    assert "pip install" in upload.check("--dry-run", "WHEELS=").stdout


@pytest.mark.long
def test_only_a_folder_of_our_wheels_is_replaced(upload):
    (folder := upload.folder / "mine").mkdir()
    (old := folder / "old-1.0-py3-none-any.whl").touch()
    assert "has other files, and was left as it is" in upload.collect("WHEELS=mine").stderr
    assert old.exists()
    (folder / "wheels.json").touch()
    assert upload.collect("WHEELS=mine").returncode == 0
    assert not old.exists()
