"""`add_flags` and `remove_flags`, from the settings to the cache, the manifest and the export."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from results.export.exports import SPACE, export, make
from results.export.for_gpus import write_sweep
from support import CHIP, COMPILER, manifest, measurements, problem, work_done
from tilesweep.backends.ascend.backend import Ascend
from tilesweep.backends.ascend.emulator.device import Emulator
from tilesweep.backends.ascend.toolchain.emulator import kernel_toolchain
from tilesweep.backends.base import DeviceChoice
from tilesweep.backends.builders import find_builders
from tilesweep.core.config.arguments import gather_config
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.driver.next_command import next_command
from tilesweep.families.registry import all_families
from tilesweep.sweep.resolve import load_settings, resolve
from tilesweep.toolchain.flags import FlagEdits
from tilesweep.toolchain.toolchain import Link, Toolchain

AWKWARD = "-DNOTE=a  'b' \"c\" $(touch made) `touch made` $HOME #d \\#e;f,g\\"
TWO_COMMANDS = Toolchain(
    COMPILER,
    ("-O3", "-x", "asc", "-mllvm", "-first", "-mllvm", "-second"),
    (),
    "",
    Link(("-shared", "-s"), Path("lib"), ("m", "dl")),
)


def edits(**keys):
    return FlagEdits.from_settings(parse_settings(keys))


def toolchain_with(**keys):
    family = all_families()["ascendc_matmul"]
    found = find_builders(Ascend(), [family], parse_settings(keys), DeviceChoice(Emulator(), CHIP))
    return found.toolchains[family.name]


def words_that_make_passes(out, variable, *assignments):
    """Return the words that a shell makes of one of the Makefile's variables."""
    (out / "show.mk").write_text(f"show:\n\t@printf '%s\\n' $({variable})\n")
    done = make(out, "-s", "-f", "Makefile", "-f", "show.mk", "show", *assignments)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_text_is_split_into_words_and_nothing_is_expanded():
    given = parse_settings({"add_flags": "-Wl,-z,now '-DA=b c' -I$HOME/*", "remove_flags": " "})
    assert (given.add_flags, given.remove_flags) == (["-Wl,-z,now", "-DA=b c", "-I$HOME/*"], None)
    assert parse_settings({"add_flags": ["-DA=b c"]}).add_flags == ["-DA=b c"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("O2", "a flag starts with -"),
        ("-DA='b", "No closing quotation"),
        (["-DA=1\nall:"], "line break"),
        ("-g ''", "can't be empty"),
        ({"-O": 2}, "give flags as text"),
        ([["-g"]], "give flags as text"),
    ],
)
def test_what_is_no_list_of_flags_is_refused(value, words):
    with pytest.raises(UserError, match=f"(?s)Bad add_flags .*{words}"):
        parse_settings({"add_flags": value})


def test_a_flag_goes_with_its_value_and_to_its_own_command():
    changed = edits(
        add_flags="-O2 -lfoo -lineinfo -Xlinker -z -L lib2 -mllvm -loop",
        remove_flags="-x asc -mllvm -first -s -ldl",
    ).apply(TWO_COMMANDS)
    assert " ".join(changed.flags) == "-O3 -mllvm -second -O2 -lineinfo -mllvm -loop"
    assert " ".join(changed.link.words) == "-shared -lfoo -Xlinker -z -L lib2 -lm"


def test_unset_they_change_no_key():
    assert toolchain_with().identity == kernel_toolchain(COMPILER, CHIP).identity
    assert edits().apply(TWO_COMMANDS) == TWO_COMMANDS


def test_removing_a_flag_that_no_kernel_has_is_an_error_that_lists_them():
    with pytest.raises(UserError, match=r"no kernel is built with '-O3'\. The flags are: .* -O0"):
        toolchain_with(remove_flags="-O3")


def test_nvcc_gets_nothing_that_its_shell_would_interpret():
    nvcc = replace(TWO_COMMANDS, uses_shell=True)
    assert edits(add_flags="-Xptxas=-O3,-v").apply(nvcc).flags[-1] == "-Xptxas=-O3,-v"
    with pytest.raises(UserError, match="nvcc hands its flags to a shell"):
        edits(add_flags="'-DA=$(date)'").apply(nvcc)


@pytest.mark.long
def test_they_are_in_the_key_the_manifest_and_the_makefile(sweep, tmp_path):
    assert work_done(sweep(space=SPACE)) == (1, 0, 1, 0)
    keys = {"add_flags": [AWKWARD, "-lm"], "remove_flags": ["-w"]}
    folder = sweep(space=SPACE, name="edited", **keys)
    assert work_done(folder) == (1, 0, 1, 0)
    assert keys.items() <= manifest(folder)["config"].items()
    flags = manifest(folder)["environment"]["toolchains"]["ascendc_matmul"]["flags"]
    assert (flags[-1], "-w" in flags) == (AWKWARD, False)

    out = export(folder, tmp_path / "export")
    compiling = words_that_make_passes(out, "COMPILE_ascendc_matmul")
    assert (compiling[-1], "-w" in compiling) == (AWKWARD, False)
    assert "-lm" in words_that_make_passes(out, "LINK")
    # They were for the host's compiler, so bisheng doesn't get them.
    assert (out / "Makefile").read_text().count("-DNOTE") == 1
    assert not list(tmp_path.rglob("made"))


def test_a_flag_that_stops_the_compiler_early_costs_only_rows(sweep, tmp_path):
    with pytest.raises(UserError, match="No kernel worked"):
        sweep(space=SPACE, add_flags="-fsyntax-only")
    (row,) = measurements(tmp_path / "out/a2").to_dict("records")
    assert row["detail"].endswith("wrote no file")


def test_a_gpus_export_has_them_too(tmp_path):
    winners = [(problem(256, 256, 256), "cutlass_tensorop", {})]
    keys = {"add_flags": ["-O3", "-lm"], "remove_flags": ["-O2", "-cudadevrt=none"]}
    folder = write_sweep(tmp_path / "sweep", winners, **keys)
    text = (export(folder, tmp_path / "export") / "Makefile").read_text()
    lines = {line.split()[0]: line.split() for line in text.splitlines() if " = " in line}
    assert (lines["KERNEL_FLAGS"][-1], "-O2" in lines["KERNEL_FLAGS"]) == ("-O3", False)
    assert ("-lm" in lines["LINK"], "-cudadevrt=none" in lines["LINK"]) == (True, False)

    for word in ("-DA=$(date)", "-g\nall:"):
        edited = manifest(folder)
        edited["config"]["add_flags"] = [word]
        (folder / "manifest.json").write_text(json.dumps(edited))
        with pytest.raises(UserError, match="Bad add_flags"):
            export(folder, tmp_path / "refused")


def test_reproduce_runs_no_flag_that_the_user_has_not_repeated(sweep, tilesweep):
    folder = sweep(space=SPACE, add_flags="-g -DA=1")
    status, said = tilesweep("reproduce", str(folder))
    assert status != 0
    assert "If you trust them, add add_flags='-g -DA=1'" in said


def test_the_flags_that_reproduce_asks_for_are_the_sweeps(sweep, tilesweep):
    folder = sweep(space=SPACE, add_flags=["-DA=b c", "-g"])
    pair = shlex.split(tilesweep("reproduce", str(folder))[1].partition("trust them, add ")[2])
    assert parse_settings(gather_config((), pair)).add_flags == ["-DA=b c", "-g"]


@pytest.mark.parametrize("flags", [[], "", ["-O1", "-g"], "-O1 -g", ["-DA=b c"], [AWKWARD, "-g"]])
def test_the_next_command_has_the_same_flags(cache_dir, flags):
    keys = {"shapes": "64x64x64", "device": "emulator", "cache_dir": str(cache_dir)}
    given = keys | {"add_flags": flags, "remove_flags": flags}
    pairs = shlex.split(next_command(resolve(load_settings(keys)), given))[2:]
    assert edits(**gather_config((), pairs)) == edits(**given)
