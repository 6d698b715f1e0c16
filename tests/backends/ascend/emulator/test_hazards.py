"""What the emulator reports, and that it names the kernel's line."""

import pytest

from tilesweep.core.measurement import KernelError
from tilesweep.core.status import Status

COPY = "DataCopy(l1, a, Rows(16, 16));"
LOAD = "LoadData(l0a, l1, Fractals(1));"
SMALL_MMAD = "Mmad(l0c, l0a, l0b, Sizes(48, 48, 16));"
LARGE_MMAD = "Mmad(l0c, l0a, l0b, Sizes(32, 80, 16));"
STORE = "Fixpipe(c, l0c, Store(16, 16));"


@pytest.mark.parametrize(
    ("first", "second", "order", "buffer"),
    [
        (COPY, LOAD, "SYNC(MTE2_MTE1);", "L1"),
        (LOAD, COPY, "SYNC(MTE1_MTE2);", "L1"),
        (LOAD, LARGE_MMAD, "SYNC(MTE1_M);", "L0A"),
        (LARGE_MMAD, "LoadData(l0b, l1, Fractals(1));", "SYNC(M_MTE1);", "L0B"),
        (LARGE_MMAD, STORE, "SYNC(M_FIX);", "L0C"),
        (STORE, LARGE_MMAD, "SYNC(FIX_M);", "L0C"),
        (COPY, COPY, "PipeBarrier<PIPE_MTE2>();", "L1"),
        (SMALL_MMAD, SMALL_MMAD, "PipeBarrier<PIPE_M>();", "L0C"),
        (COPY, LOAD, "SYNC(MTE2_M); SYNC(M_MTE1);", "L1"),
        (COPY, LOAD, "ALL;", "L1"),
    ],
)
def test_a_race_names_both_lines_and_the_right_order_cures_it(
    emulator, first, second, order, buffer
):
    emulator.run(f"{first}\n{order}\n{second}")
    detail = emulator.report(f"{first} // one\n{second} // two")
    assert detail.startswith("missing synchronisation")
    assert f" of {buffer} " in detail
    assert emulator.site("// one") in detail
    assert emulator.site("// two") in detail


@pytest.mark.parametrize(
    "body",
    [
        f"SetFlag<HardEvent::MTE2_MTE1>(0); {COPY} WaitFlag<HardEvent::MTE2_MTE1>(0); {LOAD}",
        f"{COPY} SetFlag<HardEvent::MTE2_MTE1>(0); {LOAD} WaitFlag<HardEvent::MTE2_MTE1>(0);",
        f"{COPY} SYNC(MTE1_MTE2); {LOAD}",
        f"{COPY} SYNC(MTE2_M); {LOAD}",
        f"{COPY} PipeBarrier<PIPE_MTE2>(); {LOAD}",
    ],
    ids=["set-too-early", "wait-too-late", "wrong-way", "wrong-pipe", "barrier-on-one-pipe"],
)
def test_synchronisation_that_misses_is_still_a_race(emulator, body):
    assert "no flag orders them" in emulator.report(body)


@pytest.mark.parametrize(
    "body",
    [
        f"{COPY} LoadData(l0a, l1[256], Fractals(1));",
        LARGE_MMAD + LARGE_MMAD,
        f"WaitFlag<HardEvent::MTE2_MTE1>(0); {LOAD} {COPY} SetFlag<HardEvent::MTE2_MTE1>(0);",
        "for (int i = 0; i < 20000; ++i) { SYNC(MTE2_M); SYNC(M_MTE2); }",
    ],
    ids=["apart", "large-mmads", "wait-before-its-set", "longer-than-the-queues"],
)
def test_sound_kernels_run_to_their_end(emulator, body):
    finish = "ALL; DataCopy(l1, a, Rows(16, 16)); ALL; LoadData(l0a, l1, Fractals(1));"
    finish += (
        f"LoadData(l0b, l1, Fractals(1)); ALL; Mmad(l0c, l0a, l0b, Sizes(16, 16, 16)); ALL; {STORE}"
    )
    assert (emulator.run(body + finish) == 16).all()


def test_unit_flags_order_mmad_and_fixpipe(emulator):
    mmad = "Mmad(l0c, l0a, l0b, Sizes(16, 16, 16, true, 3));"
    store = "Fixpipe(c, l0c, Store(16, 16, NoQuant, 3));"
    emulator.run(mmad + store + mmad + store)
    assert "FIX waits" in emulator.report(mmad.replace("3", "2") + store)
    assert "M waits" in emulator.report(mmad + store.replace("3", "2") + mmad)
    assert "unit flags set" in emulator.report(mmad)
    emulator.run(mmad + store.replace("3", "2") + "SetFixPipeConfig(l0c, true);")
    assert "no flag orders them" in emulator.report(mmad + STORE)


def test_a_deadlock_names_every_waiting_pipe(emulator):
    body = """
    WaitFlag<HardEvent::MTE2_MTE1>(2); // one
    SetFlag<HardEvent::MTE1_MTE2>(1);
    WaitFlag<HardEvent::MTE1_MTE2>(1); // two
    SetFlag<HardEvent::MTE2_MTE1>(2); ALL;
    """
    assert emulator.report(body) == (
        f"deadlock on core 0: MTE2 waits at {emulator.site('// two')} for MTE1_MTE2 flag 1; "
        f"MTE1 waits at {emulator.site('// one')} for MTE2_MTE1 flag 2"
    )


SET, WAIT = "SetFlag<HardEvent::M_FIX>(0);", "WaitFlag<HardEvent::M_FIX>(0);"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (SET, "has no WaitFlag"),
        (SET + SET + WAIT + WAIT, "is set again"),
        ("SetFlag<HardEvent::M_FIX>(8);", "event ids run from 0 to 7"),
        ("DataCopy(l1, a[4096 - 255], Rows(16, 16));", "read of bytes 7682 to 8194"),
        ("DataCopy(l1, a[-1], Rows(16, 16));", "read of bytes -2 to"),
        ("DataCopy(l1, GlobalTensor<E>(), Rows(16, 16));", "outside every global buffer"),
        ("Fixpipe(c[1], l0c, Store(16, 16));", "write of bytes 4 to 1028"),
        ("Fixpipe(Global<float>(a_address), l0c, Store(16, 16));", "write to an input"),
        ("DataCopy(l1[(1 << 18) - 16], a, Rows(2, 16));", "the buffer ends at 524288"),
        ("LoadData(l0a, l1, Fractals(129));", "the buffer ends at 65536"),
        ("Mmad(l0c, l0a, l0b, Sizes(256, 144, 16));", "the buffer ends at 131072"),
        ("DataCopy(LocalTensor<E>(TPosition::A1, 0, 255), a, Rows(16, 16));", "tensor ends at 510"),
        ("DataCopy(l0a, a, Rows(16, 16));", "a tensor in L0A where one in L1 is needed"),
        ("LoadData(l0a[16], l1, Fractals(1));", "not a multiple of 512"),
        ("DataCopy(l1[1], a, Rows(1, 16));", "not a multiple of 32"),
        ("Mmad(l0c, l0a, l0b, Sizes(16, 16, 4096));", "up to 4095"),
        ("Mmad(l0c, l0a, l0b, Sizes(16, 16, 16, true, 1));", "unitFlag must be"),
        ("Fixpipe(c, l0c, Store(16, 16, F322F16));", "quantPre must fit"),
        ("auto p = Store(16, 16); p.dstStride = 8; Fixpipe(c, l0c, p);", "rows overlap"),
    ],
)
def test_a_broken_rule_names_its_line(emulator, statement, words):
    detail = emulator.report(f"{statement} // here")
    assert words in detail
    assert f" at {emulator.site('// here')}: " in detail


def test_cores_race_in_global_memory_only_where_they_overlap(emulator):
    store = "auto p = Store(16, 5); p.dstStride = 10; Fixpipe(c[GetBlockIdx() * STEP], l0c, p);"
    emulator.run(store.replace("STEP", "5"), blocks=2)
    detail = emulator.report(store.replace("STEP", "4"), blocks=2)
    assert "core 1's write of global byte 16 can overlap core 0's write" in detail


def test_reading_back_from_global_memory_needs_a_flag(emulator):
    read = "DataCopy(l1, Global<E>(c_address), Rows(16, 16));"
    emulator.run(f"{STORE} SYNC(FIX_MTE2); {read}")
    assert "of global byte 0" in emulator.report(STORE + read)
    assert "of global byte 0" in emulator.report(read + STORE)


def test_what_is_not_emulated_is_loud(emulator):
    assert "not emulated at test.cpp" in emulator.report("SetHF32Mode(true);", Status.DEVICE_FAULT)
    with pytest.raises(AssertionError, match="MmadWithSparse"):
        emulator.run("MmadWithSparse(l0c, l0a, l0b, Sizes(16, 16, 16));")


def test_the_device_is_usable_after_a_fault_in_a_long_kernel(emulator):
    step = "SYNC(MTE2_M); SYNC(M_MTE2); DataCopy(l1, a, Rows(1, 1));"
    long = f"for (int i = 0; i < 9000; ++i) {{ {step} }}"
    assert "out of range" in emulator.report("Fixpipe(c[1], l0c, Store(16, 16));" + long, blocks=4)
    assert emulator.cycles(LARGE_MMAD) > 0


def test_allocations_are_held_to_the_chips_memory(emulator):
    emulator.open(memory_bytes=1 << 20)
    buffer = emulator.device.allocate(900_000, writable=True)
    with pytest.raises(KernelError) as caught:
        emulator.device.allocate(900_000, writable=True)
    assert caught.value.measurement.status is Status.OUT_OF_MEMORY
    emulator.device.free(buffer)
    assert emulator.device.allocate(900_000, writable=True).address
