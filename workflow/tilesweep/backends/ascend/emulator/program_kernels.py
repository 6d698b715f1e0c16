"""Joins a program's builds for cube and vector cores, and finds the cores that each launch needs.

The host's code runs from one build. The other's symbols are renamed, so that both link into one
file, and a table tells the runtime each launch's two functions.
"""

import collections
import functools
import re
from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path

from tilesweep.backends.ascend.toolchain.emulator import INCLUDE
from tilesweep.toolchain.compiler import CompileError
from tilesweep.toolchain.elf import CallGraph, Definition, ObjectFile

# Mangled names, from emulator/program.h, emulator/launch.h and the runtime's headers.
_LAUNCH = "_ZN3emu9RunKernelI"
_KERNEL_MARK = "_ZN3emu10MarkKernelI"
_CORES_MARK = re.compile(r"_ZN3emu9MarkCoresILi(\d+)ELi(\d+)ELb(\d)E")
_CUBE_WORK = re.compile(r"_ZN3emu5IssueERKNS_\d+(Mmad|Fixpipe|LoadFractals|LoadWindows)")
_STORE = re.compile(r"_ZN3emu5IssueERKNS_\d+CopyOut")
_CROSS_CORE_FLAG = re.compile(r"_ZN3emu.*CrossCoreFlag")
# Where its tensors lie decides, at run time, whether this is a vector instruction.
_COPY = "_ZN7AscendC8DataCopy"
# clang numbers lambdas through the whole file, which the two builds may see differently.
_LAMBDA_NUMBER = re.compile(r"\d+\$_\d+")

_RATIOS = ((1, 0), (0, 1), (1, 1), (1, 2))


class CoreKind(Enum):
    CUBE = "cube"
    VECTOR = "vector"


class _Build:
    """A program's objects for one kind of core."""

    def __init__(self, objects: Sequence[Path]) -> None:
        self.graph = CallGraph([ObjectFile(path) for path in objects])
        self.launches: dict[tuple[int, str], list[Definition]] = collections.defaultdict(list)
        """By the number of the source, and a name that is the same in the other build."""
        for number, file in enumerate(self.graph.files):
            for symbol in file.symbols:
                own = Definition(file, symbol)
                is_kept = symbol.is_local or self.graph.globals.get(symbol.name) == own
                if symbol.name.startswith(_LAUNCH) and "." not in symbol.name and is_kept:
                    self.launches[number, _LAMBDA_NUMBER.sub("", symbol.name)].append(own)

    def set_apart(self) -> None:
        """Make this build's definitions its own, and leave the globals to the other's host code."""
        for file in self.graph.files:
            file.add_suffix(self.graph.globals, ".vector")
            file.drop_constructors()


def join_builds(objects: dict[CoreKind, list[Path]]) -> str:
    """Edit the objects so that they link together, and return the source of the kernels' table.

    The first build is the host's. Raises CompileError for a launch that can't be emulated.
    """
    builds = {kind: _Build(paths) for kind, paths in objects.items()}
    host_kind, *others = builds
    declarations: list[str] = []
    rows: list[str] = []
    for key, launches in builds[host_kind].launches.items():
        if any(len(build.launches.get(key, ())) != len(launches) for build in builds.values()):
            raise _refusal("a launch that differs between the builds for cube and vector cores")
        for index in range(len(launches)):
            runs = {kind: build.launches[key][index] for kind, build in builds.items()}
            names = {kind: f"tilesweep_{kind.value}_{len(rows)}" for kind in builds}
            for kind, run in runs.items():
                run.file.add_alias(run.symbol, names[kind])
            declarations += [f"void {name}(const void*);" for name in names.values()]
            functions = [names[host_kind], *(names.get(kind, "0") for kind in CoreKind)]
            rows.append(", ".join([*functions, *map(str, _cores_of(runs, builds))]))
    for kind in others:
        builds[kind].set_apart()
    for file in (file for build in builds.values() for file in build.graph.files):
        file.save()
    table = "".join(f"{{{row}}}," for row in rows)
    return (
        "struct Row { void (*run[3])(const void*); unsigned cores[3]; };\n"
        f'extern "C" {{ {"".join(declarations)}\n'
        f"extern const Row tilesweep_kernels[] = {{{table}{{}}}}; }}\n"
    )


def _cores_of(runs: dict[CoreKind, Definition], builds: dict[CoreKind, _Build]) -> tuple[int, ...]:
    """Return each block's cube cores and vector cores, and 1 if it may have cross-core flags.

    They are as declared, or else follow from the instructions that the kernel can reach.
    """
    reached = {kind: builds[kind].graph.reach(run) for kind, run in runs.items()}
    names = set().union(*reached.values())
    if not any(name.startswith(_KERNEL_MARK) for name in names):
        raise _refusal(
            "a launch of what no source defines as __global__. Add the kernel's file to sources="
        )
    if declared := {tuple(map(int, x.groups())) for x in map(_CORES_MARK.match, names) if x}:
        cores = declared.pop()
        if declared or cores[:2] not in _RATIOS:
            raise _refusal("a kernel whose cores are not just one of 1:0, 0:1, 1:1 and 1:2")
        return cores
    if not _any(_CUBE_WORK, reached[CoreKind.CUBE]):
        return 0, 1, 1
    on_vector = reached[CoreKind.VECTOR]
    computing = builds[CoreKind.VECTOR].graph.reach(runs[CoreKind.VECTOR], avoiding=(_COPY,))
    # Code that isn't split by the kind of core reaches the cube's flags and stores in both builds.
    is_split = not _any(_CUBE_WORK, on_vector)
    takes_part = is_split and (_any(_STORE, on_vector) or _any(_CROSS_CORE_FLAG, on_vector))
    return (1, 2, 1) if takes_part or _any(_vector_work(), computing) else (1, 0, 1)


@functools.cache
def _vector_work() -> re.Pattern[str]:
    """Return the pattern of the runtime's functions that issue a vector instruction."""
    header = (INCLUDE / "emulator" / "vector_instructions.h").read_text()
    kinds = re.findall(r"void Issue\(const (\w+)&", header)
    return re.compile(rf"_ZN3emu5IssueERKNS_\d+({'|'.join(kinds)})E")


def _any(pattern: re.Pattern[str], names: Iterable[str]) -> bool:
    return any(map(pattern.match, names))


def _refusal(what: str) -> CompileError:
    return CompileError(f"error: the emulator can't build {what}", cacheable=True)
