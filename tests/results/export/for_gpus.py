"""A GPU's sweep with made-up times, and calling its export's library."""

import ctypes
from dataclasses import asdict, astuple, replace

import pandas as pd

from results.export.exports import numbers_of
from tilesweep.core.kernel import source_name
from tilesweep.families.candidates import kernel_of
from tilesweep.families.registry import all_families
from tilesweep.families.render import render
from tilesweep.hardware.gpu import find_gpu
from tilesweep.store import tables
from tilesweep.store.columns import Table, axes_of
from tilesweep.store.manifest import CANDIDATES, SweepRecord
from tilesweep.store.results import write_results

DEVICE_ERROR = 3


def write_sweep(folder, winners, template=None, outcome=None, **config):
    """`winners` has each problem, its family, and where its tile is not the heuristic's."""
    config = {"name": "made-up", "arch": "sm80", "device": "gpu"} | config
    gpu, rows = find_gpu(config["arch"]), []
    (folder / "sources").mkdir(parents=True)
    for problem, name, changes in winners:
        family = all_families()[name]
        kernel = kernel_of(family, problem.kind, family.baseline_for(problem, gpu) | changes)
        text = render(replace(family, template=template or family.template), kernel)
        (folder / "sources" / f"{source_name(kernel.name)}.cu").write_text(text)
        row = {"kernel": kernel.name, "family": name, "groups": 0, "count": 1} | kernel.axes
        row |= asdict(problem.kind) | asdict(problem.shape)
        row |= {"arguments": " ".join(map(str, family.arguments(kernel.axes, problem, gpu)))}
        row |= {"status": "ok", "source": "measured", "time_us": 9.0, "verified": 1.0}
        rows.append(row | {"registers": 64} | (outcome or {}))
    frame = pd.DataFrame(rows)
    axes = axes_of(frame.columns)
    tables.write_parquet(
        folder / CANDIDATES, tables.to_table(frame, tables.schema_of(Table.CANDIDATES, axes))
    )
    write_results(
        folder,
        tables.to_table(frame, tables.schema_of(Table.MEASUREMENTS, axes)),
        tables.to_table(frame, tables.schema_of(Table.BEST, axes)),
        sources={f"sources/{path.name}": path for path in folder.glob("sources/*")},
        record=SweepRecord(config=config, problems=[], environment={}),
    )
    return folder


class _Problem(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int * 4), ("sizes", ctypes.c_int64 * 6))


class Library:
    """Each call returns its status and, unless that is 0, the message."""

    def __init__(self, out):
        self.out = out
        self.c = ctypes.CDLL(str(out / "build/gpu/libtilesweep_gemm.so"))
        self.c.tilesweep_last_message.restype = ctypes.c_char_p
        self.c.tilesweep_plan_kernel.restype = ctypes.c_char_p
        self.plan = ctypes.c_void_p()

    def create(self, problem, *, nearest=False, device=0):
        self.c.tilesweep_plan_destroy(self.plan)
        given = _Problem(numbers_of(problem.kind), astuple(problem.shape))
        arguments = ctypes.byref(given), int(nearest), device, ctypes.byref(self.plan)
        return self._said(self.c.tilesweep_plan_create(*arguments))

    def launch(self, addresses, workspace, stream):
        operands = (ctypes.c_void_p * len(addresses))(*addresses)
        rest = map(ctypes.c_void_p, (workspace, stream))
        return self._said(self.c.tilesweep_launch(self.plan, operands, *rest))

    @property
    def kernel(self):
        return self.c.tilesweep_plan_kernel(self.plan).decode()

    @property
    def workspace_bytes(self):
        return self.c.tilesweep_plan_workspace_bytes(self.plan)

    def _said(self, status):
        return status, self.c.tilesweep_last_message().decode() if status else ""
