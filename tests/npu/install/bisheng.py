"""CANN's compiler as the host's over the emulator. It refuses a flag that it doesn't know."""

import json
import os
import re
import sys
from pathlib import Path

CORES = {"2201": 2201, "c220": 2201, "3510": 3510, "c310": 3510}
DROPPED = r"-O\d|--asc-aicore-lang|--cce-fatobj-link|-Xhost-(start|end)|-fstack-protector-strong"
KEPT = r"[^-].*|-[DILlW].*|-(c|o|s|M[DTF]|fPIC|pthread|-?shared|std=c\+\+17|fvisibility=hidden)"


def main(host, emulator_flags):
    if sys.argv[1:] == ["--version"]:
        print("clang version 15.0.5 (tilesweep's stand-in for bisheng)")
        return
    with Path(os.environ["STANDIN_DIR"], "commands").open("a") as log:
        print(json.dumps(sys.argv[1:]), file=log)
    kept, words = [], iter(sys.argv[1:])
    for word in words:
        if word in ("-mllvm", "-x"):
            next(words)
        elif cores := re.fullmatch(r"--(npu|cce-aicore)-arch=dav-(\w+)(-cube)?", word):
            kept += [f"-D__NPU_ARCH__={CORES[cores[2]]}", "-w", *emulator_flags]
        elif re.fullmatch(KEPT, word):
            kept.append(word)
        elif not re.fullmatch(DROPPED, word):
            sys.exit(f"bisheng: error: unknown argument: '{word}'")
    os.execv(host[0], [*host, *kept])
