"""Replacing a folder of results, and keeping the old one whole in results/.earlier/.

A swap is four renames. Whichever one it is killed at, the old results are whole in their own
folder or in .earlier/, and the next run finishes it.

1. The new results go to results/.<name>.new.
2. results/<name>/.work goes into that.
3. results/<name> goes to results/.earlier/<name>-<UTC time>.
4. results/.<name>.new goes to results/<name>.
"""

import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tilesweep.core.errors import UserError
from tilesweep.store.manifest import SWEEP_NAMES, WORK

EARLIER = ".earlier"


def has_results(published: Path) -> bool:
    """Return whether a folder has anything that publishing would write over."""
    return any(os.path.lexists(published / name) for name in SWEEP_NAMES)


def check_can_swap(published: Path) -> None:
    """Raise UserError if the folder has results that could not be moved aside."""
    real = published.resolve()
    if has_results(real) and (real.is_mount() or not os.access(real.parent, os.W_OK)):
        why = "it is a mount point" if real.is_mount() else f"{real.parent} is read-only"
        raise UserError(
            f"{published} has results, which can't be moved to {EARLIER}/ because {why}. "
            "Move them yourself, or give this sweep another name."
        )


def incoming_folder(published: Path) -> Path:
    """Return where new results wait during a swap. If `published` is a link, it stays one."""
    real = published.resolve()
    return real.with_name(f".{real.name}.new")


def swap_in(staged: Path, published: Path) -> None:
    """Put `staged` in the place of `published`, which moves to .earlier/ without its .work/."""
    shutil.copymode(published, staged)
    staged.rename(incoming_folder(published))
    finish_swap(published)


def finish_swap(published: Path) -> None:
    """Finish the renames of a swap, if one has begun."""
    real, incoming = published.resolve(), incoming_folder(published)
    if not incoming.is_dir():
        return
    if (incoming / WORK).exists():
        # A run that was ended during the swap has noted that in a new .work/.
        shutil.rmtree(real / WORK, ignore_errors=True)
    elif (real / WORK).exists():
        (real / WORK).rename(incoming / WORK)
    if real.exists() and any(real.iterdir()):
        try:
            real.rename(_unused_earlier_path(published))
        except OSError as error:
            (incoming / WORK).rename(real / WORK)
            shutil.rmtree(incoming)
            raise UserError(
                f"Can't move {published} to {real.parent / EARLIER}: {error.strerror}. "
                "Its results are as they were. Mend that, and run the same command again."
            ) from None
    incoming.rename(real)


def earlier_sweeps(published: Path) -> list[Path]:
    """List the sweeps of this name that were replaced, from the oldest."""
    pattern = re.escape(published.name) + r"-\d{8}T\d{6}Z"
    return sorted(x for x in _earlier_folder(published).glob("*") if re.fullmatch(pattern, x.name))


def _earlier_folder(published: Path) -> Path:
    return (published.resolve() if published.is_symlink() else published).parent / EARLIER


def _unused_earlier_path(published: Path) -> Path:
    folder, moment = _earlier_folder(published), datetime.now(UTC)
    folder.mkdir(exist_ok=True)
    while os.path.lexists(place := folder / f"{published.name}-{moment:%Y%m%dT%H%M%SZ}"):
        moment += timedelta(seconds=1)
    return place
