"""Taking the names of users and of the host, and home folders, out of text that will be shared."""

import contextlib
import os
import pwd
import re
import socket
from pathlib import Path

_NAME_VARIABLES = ("USER", "LOGNAME", "SUDO_USER")
# Anyone's, as in /home/bob, /public/home/bob and /Users/bob.
_ANY_HOME = re.compile(r"(/(?:home\d*|Users)/)[^/\s:'\"]+")
# WSL puts these into $PATH, and Windows allows spaces in them.
_WINDOWS_HOME = re.compile(r"(/mnt/[a-z]/Users/)[^/:\n]+")


def anonymise(text: str) -> str:
    """Write `~` for the home folder, and `<user>` and `<host>` for names."""
    homes, users = {os.environ.get("HOME", "")}, {os.environ.get(x, "") for x in _NAME_VARIABLES}
    with contextlib.suppress(KeyError):  # A container may have no entry for its user.
        entry = pwd.getpwuid(os.getuid())
        homes.add(entry.pw_dir)
        users.add(entry.pw_name)
    homes = {home.rstrip("/") for home in homes if home.startswith("/")}
    homes |= {str(Path(home).resolve()) for home in homes if home}
    # A directory service's CORP\bob or bob@corp is plain bob in most paths.
    users |= {user.rpartition("\\")[2].partition("@")[0] for user in users}
    host = socket.gethostname()

    text = _replace(text, homes - {"/"}, "~", ends=r"(?![\w-]|\.\w)")
    text = _WINDOWS_HOME.sub(r"\1<user>", text)
    text = _ANY_HOME.sub(r"\1<user>", text)
    text = _replace(text, {host, host.partition(".")[0]}, "<host>")
    return _replace(text, users, "<user>")


def _replace(text: str, names: set[str], by: str, ends: str = r"(?![^\W_])") -> str:
    """Replace each name, in any case, where it is not part of a longer word; longest first."""
    as_in_commands = {name.replace("'", "'\"'\"'") for name in names}
    for name in sorted(filter(None, names | as_in_commands), key=len, reverse=True):
        # A path may follow a flag's letter, as in -I/home.
        starts = "" if name.startswith("/") else r"(?<![^\W_])(?<!<)"
        text = re.sub(starts + re.escape(name) + ends, by, text, flags=re.IGNORECASE)
    return text
