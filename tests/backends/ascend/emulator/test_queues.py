"""TPipe, its queues and its pools, and the flags that they imply."""

import numpy as np
import pytest

KERNELS = []
X = np.random.default_rng(0).uniform(0.5, 2, 1024).astype(np.float32)
VECTOR = {"cores": (0, 1), "out": 1024}


def listed(body):
    KERNELS.append(body)
    return body


DOUBLE = """TPipe pipe;
TQue<QuePosition::VECIN, 2> in;
TQue<QuePosition::VECOUT, 2> out;
pipe.InitBuffer(in, 2, 512);
pipe.InitBuffer(out, 2, 512);
for (int i = 0; i < 8; ++i) {
  auto x = in.AllocTensor<float>();
  DataCopy(x, a[128 * i], 128);
  in.EnQue(x);
  x = in.DeQue<float>();
  auto z = out.AllocTensor<float>();
  Add(z, x, x, x.GetSize());
  in.FreeTensor(x);
  out.EnQue(z);
  z = out.DeQue<float>();
  DataCopy(c[128 * i], z, 128);
  out.FreeTensor(z);
}"""


def changed(*pairs):
    body = DOUBLE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in body
        body = body.replace(old, new)
    return listed(body)


def without(*statements):
    return changed(*(part for statement in statements for part in (statement, "")))


SINGLE = changed(", 2, 512", ", 1, 512")
IN_PLACE = changed(
    *("VECIN, 2>", "VECIN, 0>"),
    *("auto x = in.AllocTensor<float>()", "LocalTensor<float> x; in.AllocTensor(x)"),
    *("x = in.DeQue<float>()", "in.DeQue(x)"),
)
FROM_POOL = changed(
    *("TPipe pipe;", "TPipe all; TBufPool<TPosition::VECCALC> pipe; all.InitBufPool(pipe, 2048);")
)
THROUGH_ONE_QUEUE = listed("""TPipe pipe;
TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> both;
pipe.InitBuffer(both, 2, 512);
for (int i = 0; i < 8; ++i) {
  auto x = both.AllocTensor<float>();
  DataCopy(x, a[128 * i], 128);
  both.EnQue<TPosition::GM, TPosition::VECIN>(x);
  x = both.DeQue<TPosition::GM, TPosition::VECIN, float>();
  Add(x, x, x, 128);
  both.EnQue<TPosition::VECOUT, TPosition::GM>(x);
  x = both.DeQue<TPosition::VECOUT, TPosition::GM, float>();
  DataCopy(c[128 * i], x, 128);
  both.FreeTensor(x);
}""")


@pytest.mark.parametrize(
    "body",
    [listed(DOUBLE), SINGLE, IN_PLACE, FROM_POOL, THROUGH_ONE_QUEUE],
    ids=["double", "single", "in-place", "pool", "bind"],
)
def test_queues_order_the_pipes(emulator, body):
    assert (emulator.run(body, X, **VECTOR) == 2 * X).all()


def test_a_second_buffer_overlaps_copies_with_arithmetic(emulator):
    assert emulator.cycles(DOUBLE, a=X, **VECTOR) < 0.7 * emulator.cycles(SINGLE, a=X, **VECTOR)


ONE_TILE = ("i < 8", "i < 1")


@pytest.mark.parametrize(
    ("body", "words", "lines"),
    [
        (without("in.EnQue(x);"), "has had no EnQue", ["in.DeQue", "in.AllocTensor"]),
        (without("out.EnQue(z);"), "has had no EnQue", ["out.DeQue", "out.AllocTensor"]),
        (without("x = in.DeQue<float>();"), "a DeQue is missing", ["in.Free", "in.EnQue"]),
        (without("z = out.DeQue<float>();"), "a DeQue is missing", ["out.Free", "out.EnQue"]),
        (without("in.FreeTensor(x);"), "has had no FreeTensor", ["in.Alloc", "in.DeQue"]),
        (changed(*ONE_TILE, "out.FreeTensor(z);", ""), "ends with no FreeTensor", ["out.DeQue"]),
        (without("in.EnQue(x);", "x = in.DeQue<float>();"), "a queue's EnQue", ["Add(", "a[128"]),
        (
            without("out.EnQue(z);", "z = out.DeQue<float>();"),
            "a queue's EnQue",
            ["Add(", "c[128"],
        ),
        (
            changed(*ONE_TILE, "in.FreeTensor(x);", "in.FreeTensor(x);\nMul(z, z, x, 8);"),
            "read of a tensor that FreeTensor gave back",
            ["Mul(", "in.Free"],
        ),
        (
            changed("in.FreeTensor(x);", "in.FreeTensor(x); // once\nin.FreeTensor(x); // again"),
            "FreeTensor of a tensor that FreeTensor gave back",
            ["// again", "// once"],
        ),
        (changed("in.FreeTensor(x)", "in.FreeTensor(z)"), "not from this queue", ["in.Free"]),
        (without("pipe.InitBuffer(in, 2, 512);"), "call InitBuffer first", ["in.Alloc"]),
        (changed("(out, 2, 512)", "(out, 2, 98304)"), "ends at 196608", ["InitBuffer(out"]),
        (changed("(in, 2, 512)", "(in, 2, 480)"), "the tensor ends at 480", ["a[128"]),
        (changed("(in, 2, 512)", "(in, 63, 512)"), "up to 64 buffers", ["InitBuffer(out"]),
        (changed("(in, 2, 512)", "(in, 9, 512)", "i < 8", "i < 9"), "all 8 event", ["in.Free"]),
        (listed(FROM_POOL.replace("2048", "2016")), "their TBufPool", ["InitBuffer(out"]),
        (
            changed(
                "VECIN, 2>",
                "VECIN, 1>",
                "x = in.DeQue",
                "in.EnQue(in.AllocTensor<float>()); // more\nx = in.DeQue",
            ),
            "full queue of depth 1",
            ["// more", "in.EnQue(x)"],
        ),
        (
            listed(THROUGH_ONE_QUEUE.replace("DeQue<TPosition::GM, TPosition::VECIN, ", "DeQue<")),
            "other positions",
            ["DeQue<float>", "EnQue<TPosition::GM"],
        ),
        (
            listed("TPipe p; TBuf<> t; p.InitBuffer(t, 64);\nt.GetWithOffset<float>(9, 32);"),
            "ends past the bytes",
            ["GetWithOffset"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_broken_queue_names_the_lines_to_fix(emulator, body, words, lines):
    detail = emulator.report(body, a=np.tile(X, 2), cores=(0, 1), out=2048)
    assert words in detail
    assert all(emulator.site(line) in detail for line in lines)


PLACES = listed("""TPipe pipe;
TBuf<> first, second;
TQue<TPosition::VECIN, 1> in;
TBufPool<TPosition::VECCALC> pool, shared;
pipe.InitBuffer(first, 33);
pipe.InitBuffer(in, 2, 32);
pipe.InitBufPool(pool, 128);
pipe.InitBufPool(shared, 64, pool);
shared.InitBuffer(second, 32);
auto x = in.AllocTensor<half>(), y = in.AllocTensor<half>();
auto part = first.GetWithOffset<float>(3, 32);
in.EnQue(y);
int i = 0;
for (uint64_t value : std::initializer_list<uint64_t>{
    first.Get<half>().GetSize(), first.Get<half>(5).GetSize(), part.GetPhyAddr(), part.GetSize(),
    x.GetPhyAddr(), y.GetPhyAddr(), y[4].GetSize(), AS(int4b_t, y)[8].GetPhyAddr(),
    second.Get<float>().GetPhyAddr(), in.HasIdleBuffer(), in.HasTensorInQue(), in.VacantInQue(),
    uint64_t(pipe.FetchEventID(HardEvent::MTE2_V)), uint64_t(pipe.AllocEventID<HardEvent::V_S>()),
    uint64_t(pipe.FetchEventID(HardEvent::V_S))}) c.SetValue(i++, value);
LocalMemAllocator<> allocator;
allocator.Alloc<float, 8>();
c.SetValue(i++, allocator.Alloc<TPosition::VECIN, half>(16).GetPhyAddr());
y = in.DeQue<half>();
in.FreeTensor(y);
pipe.Reset();
pipe.InitBuffer(second, 32);
c.SetValue(i++, second.Get<float>().GetPhyAddr());
c.SetValue(i++, pipe.FetchEventID(HardEvent::V_S));""")


def test_buffers_and_event_ids_are_handed_out_in_order(emulator):
    expected = [32, 5, 32, 3, 64, 96, 12, 100, 128, 0, 1, 0, 1, 0, 1, 32, 0, 0]
    assert list(emulator.run(PLACES, cores=(0, 1), out=18)) == expected


TWO_PIPES = """{ TPipe pipe; DataCopy(ub, a, 64); pipe.END(); }
DataCopy(c, ub, 64);"""
DESTROYED = listed(TWO_PIPES.replace("END", "Destroy"))
NOT_DRAINED = listed(TWO_PIPES.replace("END", "DestroyWithoutPipeAll"))


def test_destroy_waits_for_every_pipe(emulator):
    assert (emulator.run(DESTROYED, X, **VECTOR)[:64] == X[:64]).all()
    assert "no flag orders them" in emulator.report(NOT_DRAINED, a=X, **VECTOR)


ON_THE_CUBE = listed("""TPipe pipe;
TQue<TPosition::A1, 1> a1; TQue<TPosition::A2, 1> a2; TQue<TPosition::B2, 1> b2;
TQue<TPosition::CO1, 1> co1;
pipe.InitBuffer(a1, 1, 512); pipe.InitBuffer(a2, 1, 512); pipe.InitBuffer(b2, 1, 512);
pipe.InitBuffer(co1, 1, 1024);
for (int i = 0; i < 4; ++i) {
  auto staged = a1.AllocTensor<float>();
  DataCopy(staged, a[128 * i], 128);
  a1.EnQue(staged); staged = a1.DeQue<float>();
  auto left = a2.AllocTensor<float>(), right = b2.AllocTensor<float>();
  LoadData(left, staged, Fractals(1)); LoadData(right, staged, Fractals(1));
  a1.FreeTensor(staged); a2.EnQue(left); b2.EnQue(right);
  left = a2.DeQue<float>(); right = b2.DeQue<float>();
  auto sums = co1.AllocTensor<float>();
  Mmad(sums, left, right, Sizes(16, 16, 8));
  a2.FreeTensor(left); b2.FreeTensor(right); co1.EnQue(sums); sums = co1.DeQue<float>();
  Fixpipe(c[256 * i], sums, Store(16, 16));
  co1.FreeTensor(sums);
}""")


def test_queues_order_the_cube_cores_pipes(emulator):
    tiles = X[:512].reshape(4, 16, 8)
    expected = (tiles @ tiles.swapaxes(1, 2)).ravel()
    np.testing.assert_allclose(emulator.run(ON_THE_CUBE, X, out=1024), expected, rtol=1e-6)
