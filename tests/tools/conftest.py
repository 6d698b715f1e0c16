"""A tiny project, and a folder of made-up packages that stands in for the index."""

import io
import os
import platform
import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"
PIP_VERSION = re.search(r'PIP_VERSION = "(.+)"', (TOOLS / "offline/wheels.py").read_text())[1]
PYTHON = f"3.{sys.version_info.minor}"

BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import glob, shutil

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (name,) = glob.glob("*.whl")
    shutil.copy(name, wheel_directory)
    return name
"""
# The pip in the index hands over to the one that runs these tests.
PIP = f"""
import importlib.util, runpy, sys

spec = importlib.util.spec_from_file_location("pip", {find_spec("pip").origin!r})
sys.modules["pip"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["pip"])
runpy.run_module("pip", run_name="__main__")
"""
COMMAND = """
import os, sys

def main():
    if "BREAK_TILESWEEP" in os.environ:
        sys.exit("broken")
    import plain
    print(plain.VERSION, sys.prefix)
"""


def wheel(name, version, tag="py3-none-any", requires=(), metadata="", files=None):
    """Its file name and its bytes."""
    info = f"{name}-{version}.dist-info"
    metadata += "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        **(files or {f"{name}.py": f"VERSION = {version!r}\n"}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-{tag}.whl", data.getvalue()


def write_source(folder, built, project=""):
    """A source tree that builds into the given wheel, or fails to build if there is none."""
    folder.mkdir()
    (folder / "pyproject.toml").write_text(BUILD_SYSTEM + project)
    (folder / "backend.py").write_text(BACKEND)
    if built:
        (folder / built[0]).write_bytes(built[1])


class Checkout:
    def __init__(self, folder):
        self.index = folder / "index"
        self.project = folder / "project"
        self.index.mkdir()
        self.add_wheel("pip", PIP_VERSION, files={"pip/__main__.py": PIP})

    def add_wheel(self, *arguments, **keywords):
        name, data = wheel(*arguments, **keywords)
        (self.index / name).write_bytes(data)

    def add_sdist(self, name, version, tag="py3-none-any", builds=True, **keywords):
        source = self.index.parent / f"{name}-{version}"
        write_source(source, builds and wheel(name, version, tag, **keywords))
        with tarfile.open(self.index / f"{source.name}.tar.gz", "w:gz") as tar:
            tar.add(source, source.name)

    def depend_on(self, requires, lock):
        entry = "[console_scripts]\ntilesweep = command:main\n"
        files = {"command.py": COMMAND, "tilesweep-1.0.dist-info/entry_points.txt": entry}
        project = '[project]\nname = "tilesweep"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
        project += f"dependencies = {requires!r}\n"
        write_source(
            self.project, wheel("tilesweep", "1.0", requires=requires, files=files), project
        )
        (self.project / "requirements.lock").write_text("\n".join(lock))

    def bundle(self, platform="aarch64", python="3.11"):
        env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_NO_CACHE_DIR": "1"}
        env["PIP_FIND_LINKS"] = self.index.as_uri()
        flags = [f"--platform={platform}", f"--python-version={python}"]
        command = [sys.executable, TOOLS / "bundle.py", *flags]
        return subprocess.run(command, cwd=self.project, env=env, capture_output=True, text=True)

    def unpacked(self, *arguments):
        done = self.bundle(*arguments)
        assert done.returncode == 0, done.stderr
        (archive,) = (self.project / "dist").iterdir()
        subprocess.run(["tar", "xf", archive], cwd=self.index.parent, check=True)
        return self.index.parent / archive.stem

    def refusal(self, *arguments):
        done = self.bundle(*arguments)
        assert done.returncode == 1
        assert not re.search("^Traceback", done.stderr, re.MULTILINE)
        assert not (self.project / "dist").exists()
        return done.stderr


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture(scope="session")
def native_bundle(tmp_path_factory):
    """Unpacked, and for the machine that runs the tests."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("bundles install only on Linux with glibc")
    checkout = Checkout(tmp_path_factory.mktemp("native"))
    checkout.add_wheel("plain", "1.0")
    checkout.depend_on(["plain"], ["plain==1.0"])
    return checkout.unpacked(f"manylinux2014_{platform.machine()}", PYTHON)
