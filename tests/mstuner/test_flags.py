"""From msTuner's command line to a sweep's config. Nothing here compiles or needs CATLASS."""

import os

import pytest

from tilesweep.core.errors import UserError
from tilesweep.mstuner.flags import parse_flags, prepare_output
from tilesweep.mstuner.translate import Translation, fit_to_machine, translate


def translated(keys=None, **flags):
    return translate(parse_flags({name: str(value) for name, value in flags.items()}), keys or {})


def numbers(families):
    return [name[:2] for name in families]


def test_the_defaults_are_mstuners():
    config = translated().config
    assert (config["shapes"], config["groups"]) == ("256x512x1024", 128)
    assert (config["space"], config["search"], config["kernels"]) == ("mstuner", "exhaustive", None)
    assert numbers(config["families"]) == ["00", "02", "06", "08", "12", "27"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"A": "fp16:column"}, ["02", "08"]),
        ({"B": "int8:column"}, ["12"]),
        ({"C": "fp16:row"}, ["00", "02", "06", "08"]),
        ({"C": "int32:row"}, ["12"]),
        ({"C": "fp32:row"}, ["27"]),
        ({"A": "fp16:row", "C": "fp16:row"}, ["00", "06"]),
        ({"kernels": "grouped"}, ["02", "08"]),
        ({"kernels": "swizzle3x1", "B": "fp16:row"}, ["02", "08"]),
    ],
)
def test_filters_pick_families(flags, expected):
    assert numbers(translated(**flags).config["families"]) == expected


@pytest.mark.parametrize(
    ("n", "k", "variant"),
    [
        (512, 1024, "without_padding"),
        (512, 1000, "padding_a_only"),
        (500, 1024, "padding_b_only"),
        (500, 65536, "padding_ab"),
    ],
)
def test_only_the_padding_variant_that_fits_is_kept(n, k, variant):
    translation = translated(kernels="06_", n=n, k=k)
    assert translation.config["families"] == [f"06_optimized_matmul_{variant}"]
    assert len(translation.skipped) == 3


@pytest.mark.parametrize(
    ("k", "groups", "reason"), [(1024, 257, "at most 256 groups"), (64, 65, "at most 64")]
)
def test_too_many_groups_drop_08_alone(k, groups, reason):
    translation = translated(kernels="grouped", k=k, group_count=groups)
    assert numbers(translation.config["families"]) == ["02"]
    assert reason in translation.skipped["08_grouped_matmul"]
    assert not translated(kernels="grouped", k=k, group_count=groups - 1).skipped


def test_a_family_that_overflows_memory_is_dropped_alone(tmp_path):
    config = translated(kernels="_128x128x128_128x128x32", n=8192, k=8192, group_count=1000).config
    config |= {"device": "none", "cache_dir": str(tmp_path)}
    fitted, sweep = fit_to_machine(Translation(config, {}))
    assert "GiB of device memory" in fitted.skipped["02_grouped_matmul_slice_m"]
    assert (
        numbers(sweep.selection.families)
        == numbers(fitted.config["families"])
        == ["00", "06", "12", "27"]
    )


def test_our_keys_pass_through():
    config = translated({"arch": "950", "name": "mine", "seed": "3"}).config
    assert (config["name"], config["seed"]) == ("mine", "3")
    assert config["families"] == ["43_ascend950_basic_matmul"]


def test_the_sweep_gets_one_card():
    assert translated(kernels="00_").config["cards"] == [0]
    assert translated(kernels="00_", device=5).config["cards"] == [5]


def test_shapes_and_cards_get_folders_of_their_own():
    runs = [{}, {"m": 16}, {"device": 1}, {"device": 2}]
    assert len({translated(kernels="00_", **flags).config["name"] for flags in runs}) == len(runs)


@pytest.mark.parametrize(
    ("given", "name"), [("r", "r.csv"), ("r.csv", "r.csv"), ("a b/r.txt", "a b/r.txt.csv")]
)
def test_the_output_gets_a_suffix_and_a_folder(tmp_path, given, name):
    output = parse_flags({"output": f"{tmp_path}/{given}"}).output
    prepare_output(output)
    assert output == tmp_path.resolve() / name
    assert list(output.parent.iterdir()) == []


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_output_is_refused(tmp_path):
    (tmp_path / "kept.csv").touch(0o444)
    (tmp_path / "shut").mkdir(0o555)
    for name in ("kept.csv", "shut/new.csv"):
        with pytest.raises(UserError, match="Name another file"):
            prepare_output(tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--m=0", "Bad --m '0'"),
        ("--n 1e3", "Bad --n '1e3'"),
        ("--k=1 --k=4294967295", "Bad --k '4294967295'"),
        ("--group_count=65536", "from 1 to 65535"),
        ("--device=-1", "Bad --device"),
        ("--device=emulator", "device=emulator with no dashes"),
        ("--A=fp16", "write dtype:layout"),
        ("--B=half:row", "write dtype:layout"),
        ("--accu_dtype=fp16", "always accumulates in fp32"),
        ("--kernels=00*", "letters, digits and _"),
        ("--kernels=Basic", "no kernel's name has 'Basic'"),
        ("--kernels=43_ascend950", "needs arch=950"),
        ("--kernels=00_basic --A=bf16:row", "have: --A=fp16:row --B=fp16:row --C=fp16:row."),
        ("--kernels=padding_ab", "takes the without_padding variant"),
        ("--kernel=00", "Did you mean '--kernels'?"),
        ("--arch=950", "write arch=VALUE"),
        ("shapes=1x1x1", "Use --m, --n and --k"),
        ("cards=0,1", "Use --device"),
        ("sco=910B4", "Did you mean 'soc'?"),
        ("device=none", "times nothing"),
        ("--cores=0", "Bad --cores"),
        ("--output=", "name a file"),
        ("--output=new/", "name a file"),
        ("--output=folder", "is a link or a folder"),
        ("--output=link", "is a link or a folder"),
        ("--output=file/r.csv", "is not a folder"),
        (f"--output={'x' * 300}", "too long"),
        ("--kernels=00_basic device=emulator", "CATLASS_HOME"),
    ],
)
def test_bad_input_is_refused_before_any_work(tilesweep, tmp_path, arguments, words):
    (tmp_path / "file").touch()
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "link.csv").symlink_to("file")
    status, text = tilesweep("mstuner", *arguments.split())
    assert status == 255
    assert text.startswith("[ERROR] ")
    assert words in text
    assert sorted(os.listdir(tmp_path)) == ["file", "folder.csv", "link.csv"]  # noqa: PTH208


def test_short_help_lists_the_flags(tilesweep):
    status, text = tilesweep("mstuner", "-h")
    assert status == 0
    assert "--group_count" in text
