"""The `tilesweep` command, which ends with its jobs and their compilers once its parent dies."""

import contextlib
import os
import threading
import time

import psutil

_LOOK_EVERY_S = 0.5


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_LOOK_EVERY_S)
    this = psutil.Process()
    for process in [*this.children(recursive=True), this]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    # Only now, since the parent may die during so long an import.
    from tilesweep.cli.main import main

    main()
