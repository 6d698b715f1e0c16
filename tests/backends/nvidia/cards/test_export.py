"""A sweep's export, built and run on the stand-in cards."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from results.export.exports import DECLINED, OK, make, table
from results.export.for_gpus import Library
from support import problem, reference_of
from tilesweep.measure.worker.operands import make_operands
from tilesweep.measure.worker.reference import POISON


@pytest.mark.long
def test_its_winners_match_numpy_and_it_declines_on_another_architecture(machine):
    machine.set_cards("GPU 8.0 56 NVIDIA A30")
    out = machine.sweep(layout="rr,cc", shapes="64x24x40,3x20x9x17") / "export"
    assert (table(out)["soc"], len(table(out)["problems"])) == ("NVIDIA A30", 4)
    done = make(out, "CUDART=shared")
    assert done.returncode == 0, done.stderr
    machine.set_cards("GPU 8.0 108 NVIDIA A100", "GPU 8.9 128 NVIDIA GeForce RTX 4090")
    # In a process of its own, since the stand-in runtime has the real one's name.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__, out], env=environment, check=True)


def run_each_problem(out):
    library = Library(out)
    assert library.c.cudaSetDevice(0) == 0
    for row in table(out)["problems"]:
        tuned = problem(row["m"], row["n"], row["k"], row["batch"], layout=row["layout"])
        operands = make_operands(tuned, 3)
        # The stand-in's kernels reach the host's memory.
        output = np.full(tuned.output_bytes, POISON, np.uint8)
        addresses = [each.ctypes.data for each in (*operands.stored.values(), output)]
        assert (library.create(tuned), library.kernel) == ((OK, ""), row["kernel"])
        assert library.launch(addresses, None, None) == (OK, "")
        assert library.c.cudaStreamSynchronize(None) == 0
        assert reference_of(tuned, operands).check(output) < 1
    said = "these kernels are for sm80, and device 1 is sm89"
    assert library.create(tuned, device=1) == (DECLINED, said)


if __name__ == "__main__":
    run_each_problem(Path(sys.argv[1]))
