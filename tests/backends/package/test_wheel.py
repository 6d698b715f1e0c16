"""The wheel's version."""

import runpy
import shutil

from packaging.utils import parse_wheel_filename

from support import ROOT

FACTS = {"tilesweep": "1.0", "arch": "a2", "soc": "a chip", "source": "measured", "device": "npu"}


def test_other_kernels_give_another_version_so_that_pip_installs_them(tmp_path):
    script = shutil.copy(ROOT / "workflow/tilesweep/backends/package/build_wheel.py", tmp_path)
    write = runpy.run_path(script)["_write_wheel"]
    names = [write(tmp_path, {"lib.so": data}, FACTS) for data in (b"tuned", b"tuned", b"retuned")]
    first, again, retuned = (parse_wheel_filename(name)[1] for name in names)
    assert first == again != retuned
    assert str(retuned).startswith("1.0+a2.measured.npu.")
