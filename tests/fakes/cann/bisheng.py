"""CANN's compiler as the host's over the emulator. It refuses a flag that it doesn't know.

Where the vendor's sources leave open what bisheng does, it does what is worst for us.
"""

import json
import os
import re
import sys
from pathlib import Path

CORES = {"2201": 2201, "c220": 2201, "3510": 3510, "c310": 3510}
DROPPED = r"-O\d|--cce-fatobj-link|-fstack-protector-strong"
KEPT = r"[^-].*|-[DILlW].*|-(c|o|s|M[DTF]|fPIC|pthread|-?shared|std=c\+\+17|fvisibility=hidden)"
# A cube-only entry that is no template, and takes a type from inside a class.
UNREADABLE_ENTRY = r"(?<!>\n)^TILESWEEP_CUBE_ENTRY void \w+\([^)]*\w::Params"
# Each variable names a source, which then gets this flag.
FAULTS = {"UNCOMPILABLE": "-includeno_such_header.h", "UNLAUNCHABLE": "-DLaunch=LaunchHiddenEntry"}
FAULTS["UNLOADABLE"] = "-DLaunch=LaunchThatNoLibraryHas"


def main(host, emulator_flags):
    if sys.argv[1:] == ["--version"]:
        print("clang version 15.0.5 (tilesweep's stand-in for bisheng)")
        return
    with Path(os.environ["STANDIN_DIR"], "commands").open("a") as log:
        print(json.dumps(sys.argv[1:]), file=log)
    home = Path(sys.argv[0]).parents[3]
    record = next(home.glob("*-linux/ascend_toolkit_install.info")).read_text()
    release = tuple(map(int, re.search(r"version=(\d+)\.(\d+)", record).groups()))
    if (word := os.environ.get("STANDIN_BISHENG_REFUSES")) in sys.argv:
        refuse(f"unknown argument: '{word}'")
    kept = translate(sys.argv[1:], release, emulator_flags)
    if "-c" not in kept:
        # First, so that launches reach the stand-in card before the emulator.
        kept = ["-Wl,--no-as-needed", str(home / "lib64/libascendcl.so"), *kept]
    os.execv(host[0], [*host, *kept])


def translate(arguments, release, emulator_flags):
    """Return the arguments for the host's compiler. launch.cpp has the other kinds of launch."""
    kept, words, language, host_only = [], iter(arguments), None, False
    for word in words:
        if word == "-mllvm":
            next(words)
        elif word == "-x":
            language = next(words)
        elif word == "--asc-aicore-lang" and release >= (9, 0):
            language = "asc"
        elif word in ("-Xhost-start", "-Xhost-end"):
            host_only = word == "-Xhost-start"
        elif cores := re.fullmatch(r"--(npu|cce-aicore)-arch=dav-(\w+)(-cube)?", word):
            kept += [f"-D__NPU_ARCH__={CORES[cores[2]]}", "-w", *emulator_flags]
        elif word == "-fvisibility=hidden" and not host_only:
            kept += [word, "-DLaunch=LaunchHiddenEntry"]
        elif re.fullmatch(KEPT, word):
            kept += [*flags_for_file(word, kept, language, release, arguments), word]
        elif not re.fullmatch(DROPPED, word):
            refuse(f"unknown argument: '{word}'")
    return kept


def flags_for_file(word, before, language, release, arguments):
    """Check that an input comes after the right language, and return what its compile needs."""
    if word.startswith("-") or before[-1:] == ["-o"]:
        return []
    if word.endswith(".o") and language:
        refuse(f"{word} is not valid {language} source")
    if not word.endswith(".cpp"):
        return []
    if language not in ("asc", "cce"):
        refuse(f"{word} is plain C++, which has no __global__")
    folders = [Path(word).parent, *(Path(x[2:]) for x in arguments if x.startswith("-I"))]
    names = re.findall(r'#include "(.*\.cpp)"', Path(word).read_text())
    sources = [x.read_text() for top in folders for name in names if (x := top / name).is_file()]
    for fault, flag in FAULTS.items():
        if os.environ.get(f"STANDIN_{fault}") in names:
            return [flag]
    # CANN 8.5 first reads a source as plain C++, where the classes of CATLASS are invalid. It then
    # can't find such an entry by its mangled name, and builds it as mixed.
    lost = any(re.search(UNREADABLE_ENTRY, text, re.M) for text in sources)
    return ["-DLaunch=LaunchAsMixed"] if lost and language == "asc" and release < (9, 0) else []


def refuse(reason):
    sys.exit(f"bisheng: error: {reason}")
