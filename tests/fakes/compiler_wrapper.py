"""A compiler that first runs the Python in $COMPILER_HOOK, with each kernel's Path in `sources`.

A file of the same name beside `unit` is compiled in a source's place.
"""

import os
import pathlib
import re
import signal
import sys
import time

command = sys.argv[1:]
units = [pathlib.Path(word) for word in command if word.endswith("batch.cpp")]
names = re.findall(r'"(ascendc.*)"', units[0].read_text()) if units else []
folders = [pathlib.Path(word[2:]) for word in command if word.startswith("-I")]
scope = {"os": os, "signal": signal, "sys": sys, "time": time, "unit": next(iter(units), None)}
exec(os.environ.get("COMPILER_HOOK", ""), scope | {"sources": [folders[-1] / n for n in names]})
os.execv(command[0], command)
