"""The runner of `make bench`, on tiny scripts."""

import pytest

from run_all import find_benchmarks, main
from support import ROOT

SCRIPTS = {
    "crashes": "print('first: 3 MISSED'); raise KeyError('oops')",
    "dies": "import os; os.kill(os.getpid(), 9)",
    "fails": "raise SystemExit(3)",
    "misses": "print('speed: 1 met'); print('size: 9 MISSED'); raise SystemExit(1)",
    "passes": "print('time: 1 met')",
}


@pytest.fixture
def folder(tmp_path):
    for name, code in SCRIPTS.items():
        (tmp_path / f"{name}.py").write_text(f'if __name__ == "__main__":\n    {code}\n')
    (tmp_path / "library.py").write_text("raise SystemExit(1)\n")
    return tmp_path


def test_every_script_runs_and_the_misses_come_last(folder, capsys):
    assert main([], folder) == 1
    shown, _, summary = capsys.readouterr().out.partition("Benchmarks that passed: ")
    assert "KeyError: 'oops'" in shown
    assert "== passes ==\ntime: 1 met\n" in shown
    assert summary.splitlines() == [
        "1 of 5",
        "  crashes: first: 3 MISSED",
        "  crashes: crashed, with exit status 1",
        "  dies: killed by signal 9",
        "  fails: failed, with exit status 3",
        "  misses: size: 9 MISSED",
    ]


def test_only_the_named_scripts_run(folder, capsys):
    assert main(["passes,passes.py"], folder) == 0
    assert capsys.readouterr().out.endswith("passed: 1 of 1\n")


def test_an_unknown_name_is_refused_before_anything_runs(folder, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["passes", "library"], folder)
    out, err = capsys.readouterr()
    assert (out, "no benchmark 'library'. Choose from: crashes, " in err) == ("", True)


def test_the_real_folders_tools_are_not_taken_for_benchmarks():
    found = find_benchmarks(ROOT / "benchmarks").keys()
    assert {"enumeration", "accuracy"} <= found
    assert not {"run_all", "harness", "gpu_checks", "emulated"} & found
