"""The cube unit's arithmetic has the same bits on every host."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tilesweep.core.paths import NATIVE


@pytest.mark.parametrize("compiler", ["clang++", pytest.param("g++", marks=pytest.mark.long)])
def test_every_width_of_vector_decodes_and_adds_as_plain_loops_do(compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    source, program = Path(__file__).with_name("vector_widths.cpp"), tmp_path / "widths"
    headers = [f"-I{NATIVE / 'emulator' / each}" for each in ("include", "src")]
    subprocess.run([compiler, "-std=c++17", "-O2", *headers, source, "-o", program], check=True)
    assert subprocess.check_output([program], text=True).split() == ["111"] * 3
