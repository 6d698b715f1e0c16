"""The kernel's own reads and writes, its data cache, and printing and assertions."""

import ctypes

import numpy as np
import pytest

KERNELS = []
X = np.random.default_rng(0).uniform(0.5, 2, 1024).astype(np.float32)
VECTOR = {"a": X, "cores": (0, 1)}
CLEAN = "DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(c);"
CLEAN_ALL = "DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(a);"
STORE = "Fixpipe(c, l0c, Store(1, 16));"
FIVES = "Duplicate(ub, 5.0f, 8); SYNC(V_MTE3); DataCopy(c, ub, 8);"


def listed(body):
    KERNELS.append(body)
    return body


def short(value):
    return value if isinstance(value, str) and len(value) < 50 else ""


def two_cores(first, second):
    return listed(f"if (GetBlockIdx() == 0) {{\n{first} // one\n}} else {{\n{second} // two\n}}")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (listed("DataCopy(ub, a, 8); c.SetValue(0, ub.GetValue(3));"), X[3]),
        (
            listed("DataCopy(ub, a, 8); SYNC(MTE2_V); Muls(ub, ub, 2.0f, 8); c(0) = ub(3);"),
            2 * X[3],
        ),
        (
            listed(
                "DataCopy(ub, a, 8); SYNC(MTE2_S); ub(0) += 1; SYNC(S_MTE3); DataCopy(c, ub, 8);"
            ),
            X[0] + 1,
        ),
        (listed("ub.SetValue(0, 7); Adds(ub, ub, 1.0f, 8); SYNC(V_MTE3); DataCopy(c, ub, 8);"), 8),
        (listed(f"{FIVES} ub.SetValue(0, 6);"), 5),
        (listed(f"{FIVES} c.SetValue(0, c.GetValue(7) + 1);"), 6),
        (listed(f"c(1) = 3; {CLEAN} DataCopy(ub, c, 8); c(0) = ub(1);"), 3),
        (listed(f"c.GetValue(0); {FIVES} {CLEAN_ALL} c(0) += 2;"), 7),
        (
            listed(
                f"c.GetValue(0); {FIVES} auto p = c.GetPhyAddr();"
                "WriteGmByPassDCache(p, ReadGmByPassDCache(p) + 4);"
            ),
            9,
        ),
        (
            listed(
                "auto n = AS(int4b_t, ub); n.SetValue(0, 5); n.SetValue(1, -3);"
                "c(0) = n.GetValue(0) * n.GetValue(1);"
            ),
            -15,
        ),
        (listed("c.SetValue(0, reinterpret_cast<__gm__ float*>(a_address)[9]);"), X[9]),
    ],
)
def test_a_vector_cores_accesses_need_no_flags_of_their_own(emulator, body, expected):
    assert emulator.run(body, **VECTOR)[0] == expected


MEET = "SyncAll();"
HANDED_OVER = two_cores(f"c.SetValue(0, 3); {CLEAN} {MEET}", f"{MEET} c(16) = c.GetValue(0);")
OWN_LINES = listed("c.SetValue(16 * GetBlockIdx(), 3);")


@pytest.mark.parametrize("body", [HANDED_OVER, OWN_LINES], ids=["handed-over", "own-lines"])
def test_cores_write_to_global_memory_by_the_line(emulator, body):
    assert list(emulator.run(body, blocks=2, **VECTOR)[[0, 16]]) == [3, 3]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (two_cores("c.SetValue(0, 1);", "c.SetValue(15, 1);"), "whole 64-byte line"),
        (two_cores("c(0) = 1;", "c(15) = 1;"), "whole 64-byte line"),
        (two_cores("c.SetValue(15, 1);", FIVES), "whole 64-byte line"),
        (two_cores("c.SetValue(0, 1);", "c.GetValue(0);"), "can overlap"),
        (two_cores(f"c.SetValue(0, 1); {MEET}", f"{MEET} c.GetValue(0);"), "DataCacheCleanAnd"),
        (two_cores(f"c.SetValue(0, 1); {MEET} {CLEAN}", f"{MEET} c.GetValue(0);"), "at Data"),
        (two_cores(f"{FIVES} {MEET}", f"c.GetValue(8); {MEET} c.GetValue(0);"), "has held this"),
        (two_cores(f"{FIVES} {MEET}", f"c.GetValue(8); {MEET} c.SetValue(8, 1);"), "has held"),
        (two_cores(f"while (c.GetValue(0) != 5) {CLEAN}", FIVES), "polling"),
        (listed("c.SetValue(0, 1); // one\nDataCopy(ub, c, 8); // two"), "still in its data cache"),
    ],
    ids=short,
)
def test_what_the_data_cache_could_spoil_is_reported(emulator, body, words):
    detail = emulator.report(body, blocks=2 if "GetBlockIdx" in body else 1, **VECTOR)
    assert words in detail
    assert emulator.site("// one") in detail
    assert emulator.site("// two") in detail


ORDERED = listed(f"{STORE} SYNC(FIX_S); c.GetValue(0);")
UNORDERED = listed(f"{STORE} // one\nc.GetValue(0); // two")


def test_a_cube_core_needs_its_own_flags(emulator):
    emulator.run(ORDERED)
    detail = emulator.report(UNORDERED)
    assert emulator.site("// one") in detail
    assert emulator.site("// two") in detail


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (listed(f"while (c.GetValue(0) != 5) {CLEAN}"), "keeps polling"),
        (listed("while (a.GetValue(0) != 5) continue;"), "keeps polling"),
        (listed("WaitFlag<HardEvent::V_S>(0); SetFlag<HardEvent::V_S>(0);"), "for V_S flag 0"),
        (listed("ub.GetValue(1 << 15);"), "the tensor ends at"),
        (listed("l1.GetValue(0);"), "a tensor in L1 where one in UB is needed"),
        (listed("c(256) = 1;"), "of a global buffer that has 1024"),
        (listed("a(0) = -1;"), "write to an input"),
        (listed("Trap(); for (;;) continue;"), "kernel stopped"),
        (listed('ascendc_assert(a(0) < 0, "%f", a(0));'), "assertion failed: a(0) < 0"),
        (listed("assert(GetBlockNum() == 2);"), "assertion failed: GetBlockNum() == 2"),
        (listed("ASCENDC_ASSERT(false, { KERNEL_LOG(KERNEL_ERROR, 0); });"), "assertion failed"),
    ],
    ids=short,
)
def test_a_kernel_that_cannot_go_on_names_its_line(emulator, body, words):
    detail = emulator.report(body, **VECTOR)
    assert words in detail
    assert emulator.site(body) in detail


PRINTS = listed("""Duplicate(ub, 2.5f, 8); PRINTF("%d %.1f\\n", 4, half(1.5f));
DumpTensor(ub, 7, 2); SYNC(V_MTE3); DataCopy(c, ub, 8); DumpTensor(c, 8, 1);""")


def test_a_kernel_prints(emulator, capfd):
    emulator.run(PRINTS, **VECTOR)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out.splitlines() == [
        "4 1.5",
        "DumpTensor: desc=7, position=UB, core=0",
        "[2.5, 2.5]",
        "DumpTensor: desc=8, position=GM, core=0",
        "[2.5]",
    ]


WAITS = listed("Add(ub, ub, ub, 6400); ub.GetValue(0); a.GetValue(0); a.GetValue(15);")
OVERLAPS = listed("Add(ub, ub, ub, 6400); ub.GetValue(6400); a.GetValue(0); a.GetValue(15);")
MISSES_AGAIN = listed(f"a.GetValue(0); {CLEAN_ALL} a.GetValue(0);")


@pytest.mark.parametrize(
    ("body", "cycles"), [(WAITS, 100 + 60), (OVERLAPS, 100), (MISSES_AGAIN, 120)], ids=short
)
def test_a_read_waits_only_for_its_producer_and_for_a_miss(emulator, body, cycles):
    emulator.open(instruction_cycles=0, issue_cycles=0, scalar_miss_cycles=60)
    assert emulator.cycles(body, **VECTOR) == pytest.approx(cycles, abs=2)


TIMED = listed("""Add(ub, ub, ub, 6400); c(0) = GetSystemCycle(); ALL; c(1) = GetSystemCycle();""")


def test_the_system_counter_sees_only_what_the_kernel_has_waited_for(emulator):
    emulator.open(instruction_cycles=0, issue_cycles=0, scalar_miss_cycles=0, clock_mhz=200)
    assert list(emulator.run(TIMED, **VECTOR)[:2]) == [0, 100 * 50 / 200]
