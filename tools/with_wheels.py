"""Run a script of this checkout with no package index: `with_wheels.py FOLDER SCRIPT [ARG ...]`.

FOLDER is what `make gpu-wheels` wrote. The Python that runs this supplies the other packages.
"""

import os
import sys
from pathlib import Path

from offline.errors import BundleError
from offline.host import environment, install


def main(arguments: list[str]) -> None:
    if len(arguments) < 2:
        sys.exit(__doc__)
    wheels, checkout = Path(arguments[0]), Path(__file__).resolve().parents[1]
    try:
        site = install(wheels, checkout)
    except (BundleError, OSError) as error:
        sys.exit(f"{error}\nWhere pip reaches an index, 'make check-gpu WHEELS=' needs no wheels.")
    os.execve(sys.executable, [sys.executable, *arguments[1:]], environment(site, checkout))


if __name__ == "__main__":
    main(sys.argv[1:])
