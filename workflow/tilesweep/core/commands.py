"""Asking another program something."""

import subprocess
from collections.abc import Mapping, Sequence


def capture(
    command: Sequence[str], limit_s: float, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises OSError or subprocess.TimeoutExpired, and nothing for an exit status."""
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=environment,
        timeout=limit_s,
        check=False,
    )
