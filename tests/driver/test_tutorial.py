"""The commands of docs/tutorial.md, and the output that it shows."""

import os
import re

import pytest

from support import ROOT, best
from user import BIN

pytestmark = pytest.mark.long


def test_its_commands_print_what_it_shows(user):
    blocks = re.findall(
        r"^```(\w*)\n(.*?)^```$", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S
    )
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for language, text in blocks:
        if language == "sh":
            done = user.run(["bash", "-euc", text], env=environment)
            assert done.returncode == 0, done.stdout + done.stderr
        else:
            assert re.fullmatch(re.escape(text).replace(r"\.\.\.", ".*"), done.stdout, re.S)
    assert len(blocks) == 7

    winners = best(user.folder / "results" / "llama")
    assert list(winners["verified"]) == [1] * 10
    first, _, nearest = (line.split()[-1] for line in done.stdout.splitlines())
    assert first == nearest
    assert (user.folder / "kernels" / "kernels" / f"{first}.cpp").exists()
