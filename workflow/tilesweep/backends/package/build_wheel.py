"""Builds the wheel of tilesweep_ops, as a PEP 517 backend that needs no package from an index.

Each of pip's `--config-settings` is a variable for make, such as DEVICE=npu.
"""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

NAME = "tilesweep_ops"
EXPORT = Path(__file__).resolve().parents[1]
# Isolation hides the installed packages with these, and the Makefile must find PyTorch's headers.
_ISOLATION = ("PYTHONPATH", "PYTHONNOUSERSITE")


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the libraries in a copy of the export, and pack them with the package."""
    with tempfile.TemporaryDirectory(prefix="tilesweep-ops-") as temporary:
        copy = Path(temporary, "export")
        shutil.copytree(EXPORT, copy, ignore=_built_earlier)
        # The export may be read-only.
        copy.chmod(0o700)
        _make(copy, config_settings or {})
        (built,) = (copy / "build").iterdir()
        paths = [*(copy / "python" / NAME).glob("*.*"), *built.glob("*.so")]
        files = {f"{NAME}/{path.name}": path.read_bytes() for path in sorted(paths)}
    facts = json.loads(files[f"{NAME}/export.json"]) | {"device": built.name}
    files[f"{NAME}/export.json"] = json.dumps(facts, indent=2).encode()
    return _write_wheel(Path(wheel_directory), files, facts)


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    raise RuntimeError("The export's folder is the source. Copy it, or build a wheel.")


def _built_earlier(folder: str, names: list[str]) -> list[str]:
    return ["build"] if Path(folder) == EXPORT else []


def _make(folder: Path, variables: dict[str, str]) -> None:
    if not shutil.which("make"):
        sys.exit(f"{NAME} is built with GNU make, which is not on PATH.")
    environment = {name: value for name, value in os.environ.items() if name not in _ISOLATION}
    # Jobs of a few GB each, for CUTLASS.
    jobs = [] if "-j" in environment.get("MAKEFLAGS", "") else [f"-j{min(os.cpu_count() or 1, 4)}"]
    variables = {"PYTHON": environment.get("PYTHON", sys.executable)} | variables
    command = ["make", *jobs, "package", *(f"{name}={value}" for name, value in variables.items())]
    if subprocess.call(command, cwd=folder, env=environment):
        sys.exit(f"make could not build {NAME}. The export's README.md lists what it needs.")


def _write_wheel(folder: Path, files: dict[str, bytes], facts: dict[str, str]) -> str:
    release = facts["tilesweep"].partition("+")[0]
    # pip skips a wheel whose version is installed. The libraries hold the table and the kernels.
    contents = hashlib.sha256("".join(map(_digest, files.values())).encode()).hexdigest()
    # The letter keeps pip from reading a digest of digits as a number.
    version = f"{release}+{facts['arch']}.{facts['source']}.{facts['device']}.h{contents[:12]}"
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
    info = f"{NAME}-{version}.dist-info"
    # It doesn't require torch, so that pip never replaces the one that the card's stack is for.
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\nRequires-Python: >=3.10\n"
        f"Summary: GEMM kernels for the {facts['soc']} as PyTorch operators, "
        f"chosen by {facts['source']} times\n"
    ).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: tilesweep\nRoot-Is-Purelib: false\nTag: {tag}\n"
    ).encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    wheel_name = f"{NAME}-{version}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel_name, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return wheel_name


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


# Importing this file wrote its bytecode into the export, which an install should leave as it was.
with contextlib.suppress(OSError):
    shutil.rmtree(Path(__file__).with_name("__pycache__"))
