"""Finding CANN, the NPU's toolkit, and its compiler."""

import os
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tilesweep.core.digest import digest
from tilesweep.core.errors import UserError
from tilesweep.core.paths import users_path
from tilesweep.toolchain.compiler import Compiler, NoCompilerError, identify

Version = tuple[int, int]

OLDEST_CANN: Version = (8, 2)
OLDEST_CANN_FOR_950: Version = (9, 0)

_HOST = f"{platform.machine()}-linux"
_INSTALL_ROOTS = ("/usr/local/Ascend", "~/Ascend")
_VERSION_FILES = (
    f"{_HOST}/ascend_toolkit_install.info",
    "share/info/runtime/version.info",
    "runtime/version.info",
)
COMPILER_FOLDERS = (
    "{host}/ccec_compiler/bin",
    "compiler/ccec_compiler/bin",
    "tools/bisheng_compiler/bin",
    "bin",
)


@dataclass(frozen=True)
class Cann:
    home: Path
    release: str
    """As CANN spells it, such as 8.2.RC1."""
    identity: str
    """Stands for its headers and libraries, which are too many to hash."""
    compiler: Compiler

    @property
    def version(self) -> Version:
        major, minor = re.findall(r"\d+", self.release)[:2]
        return int(major), int(minor)

    @property
    def libraries(self) -> Path:
        return self.home / "lib64"

    def environment(self) -> dict[str, str]:
        """Return an environment in which a process loads this install's libraries only."""
        folders = [str(self.libraries), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders)}


def spell(version: Version) -> str:
    return "{}.{}".format(*version)


def find_cann() -> Cann:
    given = os.environ.get("ASCEND_HOME_PATH")
    if not given:
        raise UserError(f"CANN was not found: $ASCEND_HOME_PATH is not set. {_how_to_set_up()}")
    home = Path(given).resolve()
    for needed in ("include/acl/acl.h", "lib64/libascendcl.so"):
        if not (home / needed).is_file():
            raise UserError(
                f"$ASCEND_HOME_PATH is {given!r}, which has no {needed}. {_how_to_set_up()}"
            )
    release, record = _read_release(home)
    cann = Cann(home, release, digest(release, record), _find_compiler(home))
    if cann.version < OLDEST_CANN:
        raise UserError(f"CANN {release} is too old. Install CANN {spell(OLDEST_CANN)} or later.")
    return cann


def _how_to_set_up() -> str:
    scripts = [
        users_path(root) / package / "set_env.sh"
        for root in _INSTALL_ROOTS
        for package in ("cann", "ascend-toolkit")
    ]
    if script := next(filter(os.path.isfile, scripts), None):
        return f"Run 'source {script}'."
    return "Install the CANN toolkit, and source its set_env.sh."


def _read_release(home: Path) -> tuple[str, str]:
    """Return the version, and the installer's record of the build, less its path."""
    for name in _VERSION_FILES:
        text = (home / name).read_text(errors="replace") if (home / name).is_file() else ""
        if found := re.search(r"^version=\"?(\d+\.\d+[\w.-]*)", text, re.I | re.M):
            return found[1], re.sub(r"^path=.*", "", text, flags=re.M)
    if found := re.search(r"/cann-(\d+\.\d+[^/]*)", str(home)):
        return found[1], ""
    raise UserError(
        f"The version of CANN in {home} is unknown: it has no {_VERSION_FILES[0]}. "
        "Install the CANN toolkit again."
    )


def _find_compiler(home: Path) -> Compiler:
    own = os.pathsep.join(str(home / folder.format(host=_HOST)) for folder in COMPILER_FOLDERS)
    program = shutil.which("bisheng", path=own) or shutil.which("bisheng")
    fix = "Install the whole CANN toolkit, not only its runtime, and source its set_env.sh."
    if not program:
        raise UserError(f"CANN's compiler, bisheng, is neither in {home} nor on $PATH. {fix}")
    try:
        return identify([program])
    except NoCompilerError:
        raise UserError(f"CANN's compiler doesn't run: try '{program} --version'. {fix}") from None
