"""The bundled ops as users' code and the cache see them."""

import copy
import hashlib
import pickle
import subprocess
import sys

import numpy as np
import pytest

from support import problem, reference_of, sample_of
from tilesweep.core.problem import DType, Kind, Layout, Op
from tilesweep.measure.worker.operands import make_operands

# If one of these must change, so must METHOD, or cached results would stand for other checks.
DIGESTS = {
    "gemm": "f9eef2ff9dba1776",
    "grouped_m": "28b295025822c027",
    "grouped_k": "c502b75a9545b6ad",
    "quant": "d9a1be56582b9dbc",
    "gelu": "dd7837faa71b4754",
    "einsum": "26ffdbfdc9018797",
    "bias": "f1209cd3d7401a56",
    "accumulate": "f5740fb7be148ead",
    "dequant": "500a8b76cadaf2ef",
    "dequant_asymm": "f732e697c46d671b",
    "dequant_token": "b1a39c4dcfb22808",
    "complex": "2a8ee2e268bb54ae",
    "planar": "e7a350ea39f481b5",
    "sparse": "65e2911ce3aa5397",
}


def digest_of(op):
    """Hash the seeded inputs, the references and the tolerances, in each mode of checking."""
    sha = hashlib.sha256()
    groups = {"grouped_m": (20, 0, 12), "grouped_k": (41, 0, 23)}.get(op, ())
    has_nz = op.parts == 1 and op != "grouped_k"
    for layout in ("rr", "cc", "rs") if has_nz else ("rr", "cc"):
        tested = problem(32, 21, 64, 1 if groups else 2, op.usual_dtype, layout, op, groups)
        for exact in (False, True):
            operands = make_operands(tested, 7, exact=exact)
            drawn = [array for name, array in operands.stored.items() if name != "group_list"]
            for array in (*drawn, *operands.initial.values()):
                sha.update(array.tobytes())
            for each in (reference_of(tested, operands), sample_of(tested, operands, 7)):
                # Rounded, since the last bits of a sum depend on the BLAS.
                output = each.expected.astype(tested.kind.out_dtype.numpy).astype(np.float16)
                sha.update(output.tobytes() + str([*each.rows, *each.columns]).encode())
                sha.update(np.float32([each.tolerance.relative, each.tolerance.absolute]).tobytes())
    return sha.hexdigest()[:16]


@pytest.mark.parametrize(("name", "expected"), DIGESTS.items())
def test_inputs_references_and_tolerances_are_those_of_the_cached_results(name, expected):
    assert digest_of(Op(name)) == expected


def test_each_op_dtype_and_layout_has_a_number_of_its_own():
    for members in (Op, DType, Layout):
        assert len({each.number for each in members}) == len(members)


def test_an_op_is_one_object_however_it_is_named_or_copied():
    kind = Kind.from_row({"op": "gemm", "dtype": "fp16", "out_dtype": "fp16", "layout": "rr"})
    for each in (kind, copy.deepcopy(kind), pickle.loads(pickle.dumps(kind))):
        assert each.op is Op.GEMM
    assert (Op.GEMM == "gemm", "gemm" in Op, Op("mine") in Op) == (True, True, False)
    with pytest.raises(AttributeError, match=r"write Op\('mine'\)"):
        _ = Op.MINE


def test_a_problems_bytes_are_those_of_all_its_operands():
    quant = problem(3, 5, 64, dtype="int8", op="quant", layout="rz")
    assert (quant.input_bytes, quant.output_bytes) == (3 * 64 + 64 * 5 + 2 * 5 + 2 * 3, 2 * 15)
    experts = problem(4, 5, 6, op="grouped_m", groups=(4, 0, 0))
    assert experts.input_bytes - experts.read_bytes == 2 * (2 * 5 * 6 + 8)


def test_declaring_the_ops_imports_nothing_slow():
    slow = "{'numpy', 'pandas', 'pyarrow', 'pydantic'} & sys.modules.keys()"
    script = f"import sys, tilesweep.ops.users; print(*{slow})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
