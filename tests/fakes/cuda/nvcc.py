"""nvcc as the host's compiler over the stand-in headers. It refuses a flag that it doesn't know."""

import os
import re
import sys
from pathlib import Path

DROPPED = (
    r"--expt-relaxed-constexpr|-gencode=arch=compute_(\w+),code=sm_\1|-Xptxas=-v"
    r"|--no-device-link|-cuda(dev)?rt=none"
)
KEPT = r"[^-].*|-[DILlO].*|-(c|o|E|M[DTF]|shared|std=c\+\+17)"


def main():
    home = Path(sys.argv[0]).parents[1]
    if "--version" in sys.argv:
        release = os.environ.get("STANDIN_NVCC", "13.0.88")
        print(f"nvcc: a stand-in\nCuda compilation tools, release {release[:4]}, V{release}")
        return
    if "--dryrun" in sys.argv:
        print(f"#$ TOP={home}", file=sys.stderr)
        return
    run_host_compiler(home)


def run_host_compiler(home):
    host, kept, words = "c++", [f"-I{home}/include"], iter(sys.argv[1:])
    for word in words:
        if word == "-ccbin":
            host = next(words)
        elif word == "-x" and next(words) == "cu":
            kept += ["-x", "c++", "-include", "cuda_runtime.h"]
        elif word == "-cudart=shared":
            kept += [f"{home}/lib/libcudart.so.13", f"-Wl,-rpath,{home}/lib"]
        elif word.startswith("-Xcompiler="):
            kept += word.partition("=")[2].split(",")
        elif word.startswith("-Xlinker="):
            kept.append(f"-Wl,{word.partition('=')[2]}")
        elif re.fullmatch(KEPT, word):
            kept.append(word)
        elif not re.fullmatch(DROPPED, word):
            sys.exit(f"nvcc fatal   : Unknown option '{word}'")
    os.execvp(host, [host, *kept])
