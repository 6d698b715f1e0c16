"""The file of `tilesweep doctor --out`, where no card is needed to make it."""

import shlex
import socket
import sys

import pytest

from support import contents
from tilesweep.cli.anonymity import anonymise
from tilesweep.cli.bug_report import writing_bug_report
from tilesweep.core.commands import capture


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("-I/data/al/cann:/data/al", "-I~/cann:~"),
        ("/data/alps and also al_work, al.log", "/data/alps and also <user>_work, <user>.log"),
        ("/public/home/bob/x '/Users/eve'", "/public/home/<user>/x '/Users/<user>'"),
        ("npu7.lab.example npu7 npu70", "<host> <host> npu70"),
    ],
)
def test_names_and_home_folders_are_taken_out(monkeypatch, text, shared):
    monkeypatch.setenv("HOME", "/data/al/")
    monkeypatch.setenv("USER", "al")
    monkeypatch.setattr(socket, "gethostname", lambda: "npu7.lab.example")
    assert anonymise(text) == shared


@pytest.mark.parametrize(
    ("user", "text", "shared"),
    [
        ("js", "/mnt/c/Users/John Smith/bin:/bin", "/mnt/c/Users/<user>/bin:/bin"),
        ("o'brien", shlex.quote("-I/home/o'brien/x"), "'-I~/x'"),
        ("bob", "/home/bob.smith/x is not /home/bob.", "/home/<user>/x is not ~."),
        ("bob@corp.example", "/scratch/bob/x", "/scratch/<user>/x"),
        ("bob", "/scratch/Bob/x", "/scratch/<user>/x"),
        ("CORP\\bob", "/scratch/bob/x", "/scratch/<user>/x"),
    ],
)
def test_no_part_of_an_unusual_name_stays(monkeypatch, user, text, shared):
    monkeypatch.setenv("HOME", f"/home/{user}")
    monkeypatch.setenv("USER", user)
    assert anonymise(text) == shared


def test_a_home_is_known_by_its_real_path_too_and_the_root_is_no_home(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    monkeypatch.setenv("HOME", str(tmp_path / "link"))
    assert anonymise(f"{tmp_path}/real/x") == "~/x"
    monkeypatch.setenv("HOME", "/")
    assert anonymise("/usr/bin/ /") == "/usr/bin/ /"


def test_it_is_written_after_a_crash_and_long_output_is_cut(tmp_path):
    def crash():
        capture([sys.executable, "-IS", "-c", "print(*range(1000), sep='\\n'); 1 / 0"], 60)
        raise KeyError("unforeseen")

    with pytest.raises(KeyError), writing_bug_report(tmp_path / "report", {}, []):
        crash()
    text = (tmp_path / "report").read_text()
    for words in ("KeyError: 'unforeseen'", "\n0\n", "lines left out]", "zero\n[exit status 1]"):
        assert words in text
    assert "\n500\n" not in text


def test_for_a_gpu_it_has_what_failed(tilesweep, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDACXX", "no-such-nvcc")
    status, _ = tilesweep("doctor", "arch=sm80", "device=none", "--out", "report.txt")
    text = (tmp_path / "report.txt").read_text()
    assert (status, "FAIL  nvcc" in text, "CUDACXX=no-such-nvcc" in text) == (1, True, True)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ("results/a2/best.csv", "that file is part of a sweep"),
        ("results", "Can't write --out results: Is a directory"),
        ("missing/report.txt", "Can't write --out missing/report.txt"),
    ],
)
def test_a_bad_place_is_refused_before_any_check(tilesweep, released, out, words):
    before = contents(released / "results")
    status, said = tilesweep("doctor", "--out", out)
    assert (status, words in said, "compiler" in said) == (1, True, False), said
    assert contents(released / "results") == before
