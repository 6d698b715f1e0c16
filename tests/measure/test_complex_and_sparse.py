"""The inputs and the references of `complex`, `planar` and `sparse`, and tensor cores' sums."""

import itertools
import tracemalloc

import numpy as np
import pytest

from support import problem, reference_of, sample_of, stored_bytes
from tilesweep.core.measurement import KernelError
from tilesweep.core.problem import PLAIN_LAYOUTS
from tilesweep.core.status import Status
from tilesweep.measure.limits import host_bytes
from tilesweep.measure.worker import reference
from tilesweep.measure.worker.device_library import Buffer
from tilesweep.measure.worker.operands import make_operands
from tilesweep.measure.worker.sample import check_sample

COMPLEX = [("complex", "fp32"), ("planar", "fp16"), ("planar", "bf16")]
SPARSE = [("sparse", "fp16"), ("sparse", "bf16"), ("sparse", "int8")]


class Case:
    """It reads the inputs from their bytes alone, as a kernel would."""

    def __init__(self, op, dtype, layout="rr", m=64, n=40, k=128, batch=2):
        self.problem = problem(m, n, k, batch, dtype, layout, op)
        operands = make_operands(self.problem, 1)
        self.whole = reference_of(self.problem, operands, truncating=True)
        self.sample = sample_of(self.problem, operands, 1, truncating=True)
        a, b, *self.metadata = (each.tobytes() for each in operands.stored.values())
        self.a = self._read(a, m, k // 2 if op == "sparse" else k, layout[0])
        self.b = self._read(b, k, n, layout[1])

    def _read(self, stored, rows, columns, order):
        kind = self.problem.kind
        numbers = np.frombuffer(stored, kind.dtype.numpy).astype(float)
        if kind.op == "complex":
            numbers = numbers[0::2] + 1j * numbers[1::2]
        if kind.op == "planar":
            planes = numbers.reshape(-1, rows * columns)
            numbers = planes[0::2] + 1j * planes[1::2]
        if order == "c":
            return numbers.reshape(-1, columns, rows).transpose(0, 2, 1)
        return numbers.reshape(-1, rows, columns)

    def places(self, reordered=True):
        """Return where along K each of A's stored elements belongs."""
        shape, size = self.problem.shape, 4 if self.problem.kind.dtype == "int8" else 2
        words = np.frombuffer(self.metadata[0], f"<u{size}").reshape(shape.batch, -1)
        row, stored = np.indices((shape.m, shape.k // 2))
        word, field = np.divmod(stored, 4 * size)
        at = row * shape.k // (8 * size) + word
        if reordered:
            block = 64 // size
            moved = row - row % block + row % 8 * (block // 8) + row % block // 8
            at = word // 2 * 2 * shape.m + (moved - moved % 2 + word % 2) * 2 + moved % 2
        return stored // 2 * 4 + (words[:, at] >> 2 * field & 3)

    def sparse_product(self, places):
        return np.array(
            [
                [values @ b[where] for values, where in zip(a, own, strict=True)]
                for a, b, own in zip(self.a, self.b, places, strict=True)
            ]
        )

    def product(self):
        return self.sparse_product(self.places()) if self.metadata else self.a @ self.b

    def write(self, product, op=None):
        if axis := {"complex": 3, "planar": 1}.get(op or self.problem.kind.op):
            product = np.stack([product.real, product.imag], axis)
        self.output = product.astype(self.problem.kind.out_dtype.numpy).ravel().view(np.uint8)

    def download(self, buffer, offset, size):
        return self.output[offset : offset + size]

    def check_whole(self):
        return self.whole.check(self.output)

    def check_sample(self):
        return check_sample(self.sample, self, Buffer(0, self.output.size), has_gaps=False)[0]

    def rejects(self, words="are wrong"):
        for check in (self.check_whole, self.check_sample):
            with pytest.raises(KernelError, match=words):
                check()


@pytest.mark.parametrize("layout", PLAIN_LAYOUTS)
@pytest.mark.parametrize(("op", "dtype"), COMPLEX + SPARSE)
def test_the_product_of_the_stored_bytes_passes(op, dtype, layout, monkeypatch):
    monkeypatch.setattr(reference, "_MULTIPLIED", 30 * 2048)
    case = Case(op, dtype, layout)
    case.write(case.product())
    assert max(case.check_whole(), case.check_sample()) <= 0.51
    assert case.output.size == case.problem.output_bytes
    sizes = [each.nbytes for each in make_operands(case.problem, 0).stored.values()]
    assert (sizes, sum(sizes)) == (stored_bytes(case.problem), case.problem.input_bytes)


@pytest.mark.parametrize(("op", "dtype"), COMPLEX)
def test_the_usual_mistakes_of_a_complex_kernel_are_caught(op, dtype):
    case = Case(op, dtype)
    a, b = case.a, case.b
    for product in (
        a.conj() @ b,
        a @ b.conj(),
        (a @ b).conj(),
        1j * (a @ b).conj(),
        1j * a.conj() @ b,
        a.real @ b.real + 1j * a.imag @ b.imag,
        a @ b + 2 * a.imag @ b.imag,
        a @ b[[0, 0]],
        a[..., 1:] @ b[:, 1:],
    ):
        case.write(product)
        case.rejects()
    case.write(a @ b, "planar" if op == "complex" else "complex")
    case.rejects()


@pytest.mark.parametrize(("op", "dtype"), SPARSE)
def test_ignored_or_misread_metadata_is_caught(op, dtype):
    case = Case(op, dtype)
    right = case.places()
    stored = np.broadcast_to(np.arange(right.shape[2]), right.shape)
    for places in (
        stored,
        stored // 2 * 4 + stored % 2,
        case.places(reordered=False),
        right[[0, 0]],
        right[..., stored[0, 0] ^ 1],
    ):
        case.write(case.sparse_product(places))
        case.rejects()


@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_the_pattern_takes_each_of_the_six_choices_about_as_often(dtype):
    choices, counts = np.unique(
        Case("sparse", dtype).places().reshape(-1, 2) % 4, axis=0, return_counts=True
    )
    assert list(map(tuple, choices)) == list(itertools.combinations(range(4), 2))
    assert counts.min() > 0.85 * counts.mean()


@pytest.mark.parametrize(("op", "dtype"), [*COMPLEX[:2], SPARSE[2]])
def test_a_lost_tile_of_either_part_is_caught(op, dtype):
    case = Case(op, dtype)
    right = case.product()
    errors = [64] if op == "sparse" else [64, 64j]
    for matrix, row, column, error in itertools.product(
        range(2), range(0, 64, 16), range(0, 40, 16), errors
    ):
        product = right.copy()
        product[matrix, row : row + 16, column : column + 16] += error
        case.write(product)
        case.rejects(f"at matrix {matrix},")


@pytest.mark.parametrize(("error", "part"), [(9, "real"), (9j, "imaginary")])
@pytest.mark.parametrize(("op", "dtype"), COMPLEX[:2])
def test_the_detail_names_the_part_and_the_place(op, dtype, error, part):
    case = Case(op, dtype, batch=3)
    product = case.product()
    product[1, 63, 39] += error
    case.write(product)
    case.rejects(f"1 of .* the first, the {part} part at matrix 1, row 63, column 39,")


@pytest.mark.parametrize(
    ("dtype", "m", "k", "words"),
    [("fp16", 48, 64, "32, and K of 32"), ("int8", 16, 96, "16, and K of 64")],
)
def test_a_partial_block_of_metadata_is_refused(dtype, m, k, words):
    with pytest.raises(KernelError, match=words) as caught:
        make_operands(problem(m, 8, k, dtype=dtype, op="sparse"), 0)
    assert caught.value.measurement.status is Status.REFUSED


def test_flops_count_four_real_products_and_the_zeros():
    flops = [problem(32, 5, 64, 3, op=op).flops for op in ("gemm", "sparse", "complex", "planar")]
    assert flops == [2 * 3 * 32 * 5 * 64 * times for times in (1, 1, 4, 4)]


@pytest.mark.parametrize(("op", "dtype"), [*COMPLEX[:2], SPARSE[0], SPARSE[2]])
def test_making_the_inputs_takes_no_more_memory_than_a_job_asks_for(op, dtype, monkeypatch):
    # What drawing one period takes doesn't grow with the problem.
    monkeypatch.setattr("tilesweep.measure.worker.random_values._PERIOD", 1009)
    small, tested = (problem(m, 8, 1024, dtype=dtype, op=op) for m in (32, 1024))
    tracemalloc.start()
    try:
        make_operands(tested, 0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < host_bytes(tested) - host_bytes(small)


def truncated_sums(products):
    """Add four at a time to an fp32 sum, rounding toward zero: the worst of NVIDIA's ways."""
    total = np.zeros(products.shape[1:])
    for step in products.reshape(-1, 4, *total.shape).sum(axis=1):
        total = ((total + step).view(np.int64) >> 29 << 29).view(float)
    return total


@pytest.mark.parametrize("k", [1024, 32768, 65536])
def test_the_tolerance_passes_truncated_sums_and_fails_one_lost_product(k):
    tested = problem(8, 8, k)
    operands = make_operands(tested, 0)
    a, b = operands.stored.values()
    # One element in a billion has partial sums that stray 6 deviations and come back.
    steps = a[0, 0].astype(float) * b[0, :, 0]
    steps -= steps.mean()
    lean = np.cos(np.linspace(0, np.pi, k))
    steps += lean * (6 * np.sqrt(k / 108) - steps.cumsum().mean()) / lean.cumsum().mean()
    a[0, 0], b[0, :, 0] = steps, 1 - 2**-11  # So that products have bits to lose.
    products = a[0].T.astype(float)[:, :, None] * b[0][:, None, :]
    right, lost = (
        sums.astype(np.float16).ravel().view(np.uint8)
        for sums in (truncated_sums(products), products[1:].sum(axis=0))
    )
    check = reference_of(tested, operands, truncating=True).check
    assert check(right) < 0.8
    with pytest.raises(KernelError):
        check(lost)
    if k > 1024:
        with pytest.raises(KernelError, match=r"1 of 64 .* row 0, column 0"):
            reference_of(tested, operands).check(right)
