"""`tilesweep doctor --out`: one file with the versions, and the commands with their output."""

import contextlib
import logging
import os
import platform
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from tilesweep import __version__
from tilesweep.cli.anonymity import anonymise
from tilesweep.cli.outputs import check_not_in_sweep
from tilesweep.core.commands import command_log
from tilesweep.core.errors import UserError

_PACKAGES = ("snakemake", "numpy", "pandas", "pyarrow", "nvidia-cutlass", "nvidia-ml-py")
# Only these, since others may hold secrets.
_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "CXX", "CPATH", "CPLUS_INCLUDE_PATH"),
    *("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ASCEND_RT_VISIBLE_DEVICES", "CATLASS_HOME"),
    *("CUDA_HOME", "CUDACXX", "CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING", "CUTLASS_HOME"),
    *("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"),
)
# Of one command's output, the lines kept at each end.
_END_LINES = 60
_STDERR = 2


class _Commands(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.entries.append(_shortened(record.getMessage()))


@contextlib.contextmanager
def writing_bug_report(out: Path, config: Mapping[str, Any], checks: list[str]) -> Iterator[None]:
    """Record the block's commands, and write the report however it ends. It must fill `checks`."""
    check_not_in_sweep(out)
    _write(out, "")
    commands, messages = _Commands(), list[str]()
    try:
        with _logging_commands(commands), _copying_stderr(messages):
            yield
    except BaseException as error:
        checks.append(str(error) if isinstance(error, UserError) else traceback.format_exc())
        raise
    finally:
        sections = {
            "Versions": list(_versions()),
            "Settings": [f"{key}={value}" for key, value in config.items()],
            "Environment": [f"{x}={os.environ[x]}" for x in _VARIABLES if x in os.environ],
            "Checks": checks,
            "Commands": [f"{entry}\n" for entry in commands.entries],
            "Standard error, with the workers'": messages,
        }
        parts = [f"== {title} ==\n" + "\n".join(lines) for title, lines in sections.items()]
        _write(out, anonymise("\n\n".join(part.rstrip() for part in parts) + "\n"))


def _write(out: Path, text: str) -> None:
    try:
        out.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UserError(f"Can't write --out {out}: {error.strerror}.") from None


def _versions() -> Iterator[str]:
    yield f"tilesweep {__version__}"
    yield f"Python {platform.python_version()}"
    yield platform.platform()
    with contextlib.suppress(OSError):
        yield platform.freedesktop_os_release()["PRETTY_NAME"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            yield f"{package} {metadata.version(package)}"


@contextlib.contextmanager
def _logging_commands(handler: logging.Handler) -> Iterator[None]:
    level = command_log.level
    command_log.addHandler(handler)
    command_log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        command_log.setLevel(level)
        command_log.removeHandler(handler)


@contextlib.contextmanager
def _copying_stderr(messages: list[str]) -> Iterator[None]:
    """Hold back the standard error, which workers inherit. Then show it, and keep a copy."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(_STDERR), "wb") as usual:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(usual.fileno(), _STDERR)
            held.seek(0)
            usual.write(said := held.read())
            messages.append(_shortened(said.decode(errors="replace")))


def _shortened(text: str) -> str:
    lines = text.splitlines()
    if (extra := len(lines) - 2 * _END_LINES) > 0:
        lines[_END_LINES:-_END_LINES] = [f"[{extra:,} lines left out]"]
    return "\n".join(lines)
