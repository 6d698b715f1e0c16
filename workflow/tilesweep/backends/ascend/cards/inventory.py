"""Asking ACL what this machine has, in a child process that takes no card."""

import ctypes
import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from tilesweep.core.commands import capture
from tilesweep.core.errors import UserError

if TYPE_CHECKING:
    from tilesweep.backends.ascend.toolchain.cann import Cann

_TIME_LIMIT_S = 120
_FIX = (
    "Check that the driver is installed, that its lib64/driver folder is in $LD_LIBRARY_PATH, "
    "that you may open /dev/davinci*, and that $ASCEND_RT_VISIBLE_DEVICES names a card."
)


@dataclass(frozen=True)
class Inventory:
    soc: str
    count: int
    """Of the devices that $ASCEND_RT_VISIBLE_DEVICES leaves."""
    emulated: bool
    """This ACL is our emulator's, however it was installed."""


def take_inventory(cann: "Cann") -> Inventory:
    command = [sys.executable, "-P", "-m", __name__, str(cann.libraries / "libascendcl.so")]
    try:
        done = capture(command, _TIME_LIMIT_S, cann.environment())
    except subprocess.TimeoutExpired:
        raise UserError(f"ACL gave no answer in {_TIME_LIMIT_S} s. {_FIX}") from None
    if done.returncode:
        said = done.stderr.strip().splitlines()[-1:] or [f"exit status {done.returncode}"]
        raise UserError(f"ACL finds no card: {said[0].rstrip('.')}. {_FIX}")
    return Inventory(**json.loads(done.stdout))


def _ask(library: str) -> Inventory:
    acl = ctypes.CDLL(library)
    acl.aclrtGetSocName.restype = ctypes.c_char_p
    count = ctypes.c_uint32()
    if code := acl.aclInit(None) or acl.aclrtGetDeviceCount(ctypes.byref(count)):
        raise OSError(f"error {code}")
    soc = acl.aclrtGetSocName()
    if not soc or not count.value:
        raise OSError("it lists none")
    acl.aclFinalize()
    return Inventory(soc.decode(), count.value, emulated=hasattr(acl, "emuReplayLaunches"))


def main() -> None:
    # The answer gets a descriptor of its own, because ACL may log to the standard output.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            json.dump(asdict(_ask(sys.argv[1])), answer)
        except OSError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
