"""Getting one wheel from pip, which uses the index that it is configured with."""

import subprocess
import sys
import tempfile
from pathlib import Path


class PipError(Exception):
    """Holds the end of pip's output."""


def download(source: str, platforms: list[str], python: str, scratch: Path) -> Path:
    arguments = ["download", source, "--only-binary=:all:", "--implementation=cp"]
    arguments += [f"--python-version={python}", *(f"--platform={tag}" for tag in platforms)]
    return _run(arguments, "--dest", scratch)


def build(source: str, scratch: Path) -> Path:
    return _run(["wheel", source, "--use-pep517"], "--wheel-dir", scratch)


def _run(arguments: list[str], output_flag: str, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    command = [sys.executable, "-m", "pip", *arguments, f"{output_flag}={folder}"]
    # With dependencies, pip would evaluate their markers for this interpreter, not the target's.
    command += ["--no-deps", "--quiet", "--no-input", "--disable-pip-version-check"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        raise PipError("\n".join(f"  pip: {line[:200]}" for line in lines[-8:]))
    (wheel,) = folder.glob("*.whl")
    return wheel
