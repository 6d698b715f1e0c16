"""The families that read a tiling struct, on cards."""

import json

import pytest

from support import best, manifest, measurements


@pytest.mark.long
def test_they_are_timed_against_the_vendor_and_exported(machine):
    folder = machine.sweep(families="pp_matmul,matmul_api", space="wide", search="guided", budget=8)
    assert set(measurements(folder)["status"]) == {"ok"}
    assert best(folder)["vendor_us"].item() > 0
    assert manifest(folder)["cards"]["reference"]
    for family in ("pp_matmul", "matmul_api"):
        (tiling,) = json.loads((folder / f"export/tilings/{family}.json").read_text())["tilings"]
        assert tiling["speedup"] >= 1
