"""The cache's keys and records outlast new fields."""

import re
from dataclasses import dataclass, fields, replace

from support import CHIP, kind, problem, work_done
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.core.digest import digest
from tilesweep.core.paths import NATIVE
from tilesweep.core.problem import Problem
from tilesweep.hardware.gpu import find_gpu
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.store.journal import Journal, parse_line
from tilesweep.store.keys import EMULATED_FIELDS, card_key, problem_key
from tilesweep.toolchain.batches import Build
from tilesweep.toolchain.ptxas import Resources
from tilesweep.toolchain.worker_libraries import WorkerLibraries

GROUPED = problem(48, 64, 97, op="grouped_k", layout="cr", groups=[90, 7])


def test_keys_are_spelt_as_released():
    """A change here empties every user's cache."""
    assert problem_key(GROUPED) == {
        **{"op": "grouped_k", "dtype": "fp16", "out_dtype": "fp16", "layout": "cr"},
        **{"batch": 1, "m": 48, "n": 64, "k": 97, "groups": (90, 7)},
    }
    assert card_key(CHIP) == {"name": "Ascend910B3", "cores": 20, "l2_bytes": 192 << 20}
    assert card_key(find_gpu("sm80")).keys() == card_key(CHIP).keys()
    assert digest({"a": 1}, "b").startswith("de6dbb2b3e30b8b7")


def test_a_new_field_changes_no_key():
    @dataclass(frozen=True)
    class LaterProblem(Problem):
        scales: str = "out"

    @dataclass(frozen=True)
    class LaterChip(type(CHIP)):
        price: int = 0

    def group(chip, tested):
        return Runner(DeviceContext(Emulator(), WorkerLibraries("", "1")), None, chip).group(
            "measurements", tested
        )

    usual = group(CHIP, GROUPED)
    assert group(LaterChip(**vars(CHIP)), LaterProblem(**vars(GROUPED))) == usual
    assert group(replace(CHIP, miss_cycles=1), GROUPED) != usual


def test_every_field_that_matters_today_is_named():
    read = re.findall(r"EMU_READ\((\w+)\);", (NATIVE / "emulator/src/chip.cpp").read_text())
    assert sorted(read) == sorted(EMULATED_FIELDS)
    parts = (*fields(GROUPED.kind), *fields(GROUPED.shape), *fields(GROUPED)[2:])
    scaled = kind("grouped_quant", "int8", scales="out", bias=True)
    unusual = replace(GROUPED, kind=scaled, other_groups=(GROUPED.groups[::-1],))
    assert {field.name for field in parts} == set(problem_key(unusual))
    assert not {"scales", "bias", "other_groups"} & set(problem_key(GROUPED))


def rewrite(cache_dir, kinds, changes):
    for path in [path for each in kinds for path in cache_dir.glob(f"v1/journals/{each}-*/*.log")]:
        lines, journal = path.read_bytes().splitlines(), Journal(path.parent)
        path.unlink()
        for key, record in map(parse_line, lines):
            journal.append(key, record | changes)


def test_a_record_with_an_unknown_field_is_read(sweep, cache_dir):
    sweep()
    rewrite(cache_dir, ["kernels", "measurements", "final"], {"power_w": 3})
    assert work_done(sweep(name="later")) == (0, 6, 0, 6)
    resources = {"registers": 1, "barriers": 9, "spill_bytes": 2, "shared_bytes": 3}
    build = Build.from_record("key", Build("key", "x").to_record() | {"resources": resources})
    assert build.resources == Resources(1, 2, 3)


def test_a_record_with_an_unknown_status_is_a_miss(sweep, cache_dir):
    sweep()
    rewrite(cache_dir, ["measurements", "final"], {"status": "overheated"})
    assert work_done(sweep(name="later")) == (0, 6, 6, 0)
