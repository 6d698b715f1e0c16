"""Barriers over a launch, more blocks than cores, and the 950's flags and mutexes."""

import numpy as np
import pytest

KERNELS = []
FREE = dict.fromkeys(["instruction_cycles", "issue_cycles", "mixed_launch_us"], 0)


def listed(body):
    KERNELS.append(body)
    return body


def on_the_950(body):
    return listed(f"#if __NPU_ARCH__ == 3510\n{body}\n#endif")


def ring(barrier, cores="GetBlockNum() * GetSubBlockNum()"):
    """Each vector core stores its number, and after the barrier copies its neighbour's."""
    return listed(f"""const int me = GetBlockIdx(), cores = {cores};
    auto counters = Global<int32_t>(c_address)[512];
    auto scratch = AS(int32_t, ub[64]);
    if ASCEND_IS_AIV {{
      if (me >= cores) return;
      Duplicate(ub, float(me), 8); SYNC(V_MTE3); DataCopy(c[8 * me], ub, 8);
    }}
    {barrier}
    if ASCEND_IS_AIV {{
      DataCopy(ub[8], c[(me + 1) % cores * 8], 8); SYNC(MTE2_MTE3);
      DataCopy(c[256 + 8 * me], ub[8], 8);
    }}""")


ZERO = "Duplicate(scratch, 0, 8); SYNC(V_MTE3); DataCopy(counters[8 * me], scratch, 8);"
SOFT = "SyncAll(counters, scratch);"
MIXED = ring("SyncAll<false>();")


@pytest.mark.parametrize(
    ("body", "cores", "vectors"),
    [
        (ring("SyncAll();"), (0, 1), 4),
        (MIXED, (1, 1), 4),
        (MIXED, (1, 2), 8),
        (ring(ZERO + SOFT + SOFT), (0, 1), 4),
        (ring(ZERO + "SyncAll(counters, scratch, 3);", cores="3"), (0, 1), 3),
    ],
    ids=["vector-only", "1:1", "1:2", "software", "some-cores"],
)
def test_syncall_orders_all_cores(emulator, body, cores, vectors):
    c = emulator.run(body, out=1024, blocks=4, cores=cores)
    assert list(c[256::8][:vectors]) == list(np.roll(range(vectors), -1))


@pytest.mark.parametrize(
    ("body", "launch", "words"),
    [
        (ring(""), {}, "can overlap"),
        (ring("if (!me) return; SyncAll();"), {}, "for cross-core flag 14"),
        (ring(f"{ZERO} if (!me) return; {SOFT}"), {}, "for the other cores' SyncAll"),
        (ring(SOFT), {}, "starts as zeros"),
        (MIXED, {}, "mode 2 needs a launch with both"),
        (MIXED, {"blocks": 21, "cores": (1, 1)}, "more blocks than the chip has cores"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_barrier_that_cannot_work_is_reported(emulator, body, launch, words):
    assert words in emulator.report(body, out=1024, **{"blocks": 4, "cores": (0, 1)} | launch)


NUMBERED = listed("""Duplicate(ub, float(GetBlockIdx()), 8);
SYNC(V_MTE3); DataCopy(c[8 * GetBlockIdx()], ub, 8);""")
BUSY = listed("Add(ub, ub, ub, GetBlockIdx() == 0 ? 32000 : 6400);")


def test_blocks_wait_for_a_free_core(emulator):
    assert list(emulator.run(NUMBERED, out=800, blocks=100, cores=(0, 1))[::8]) == list(range(100))
    emulator.open(**FREE, cube_cores=1, transfer_latency_cycles=10)
    # One core takes the long block, and the other the short ones in turn.
    for blocks, cycles in [(5, 500), (6, 540), (7, 610)]:
        assert emulator.cycles(BUSY, blocks=blocks, cores=(0, 1)) == pytest.approx(cycles, abs=2)


def handed_to_the_second(flag, pipe, then=""):
    return on_the_950(f"""if ASCEND_IS_AIC {{
      Fixpipe(c, l0c, Store(1, 16)); CrossCoreSetFlag<4, PIPE_FIX>({flag});
      CrossCoreWaitFlag<4, PIPE_FIX>(19); Fixpipe(c, l0c, Store(1, 16));
    }} else if (GetSubBlockIdx()) {{
      CrossCoreWaitFlag<4, {pipe}>(2); {then}
      DataCopy(ub, c, 8); CrossCoreSetFlag<4, PIPE_MTE2>(3);
    }}""")


SOUND = [handed_to_the_second(18, "PIPE_MTE2"), handed_to_the_second(18, "PIPE_V", "SYNC(V_MTE2);")]
HOLDS_ANOTHER_PIPE = handed_to_the_second(18, "PIPE_V")
WAKES_THE_FIRST = handed_to_the_second(2, "PIPE_MTE2")


def test_the_950_holds_one_pipe_for_one_other_core(emulator):
    emulator.open("950")
    for body in SOUND:
        emulator.run(body, mixed=True)
    assert "can overlap" in emulator.report(HOLDS_ANOTHER_PIPE, mixed=True)
    assert "FIX waits" in emulator.report(WAKES_THE_FIRST, mixed=True)


LOCKED = """for (int i = 0; i < 4; ++i) {
  Mutex::Lock<PIPE_MTE2>(1); DataCopy(ub, a[8 * i], 8); Mutex::Unlock<PIPE_MTE2>(1);
  Mutex::Lock<PIPE_MTE3>(1); DataCopy(c[8 * i], ub, 8); Mutex::Unlock<PIPE_MTE3>(1);
}"""
BROKEN_LOCKS = {
    "no flag orders them": on_the_950(LOCKED.replace("MTE3>(1)", "MTE3>(2)")),
    "locked again": on_the_950(LOCKED.replace("Mutex::Unlock<PIPE_MTE2>(1);", "")),
    "has not locked": on_the_950(LOCKED.replace("Unlock<PIPE_MTE2>", "Unlock<PIPE_V>")),
    "has no Unlock": on_the_950("Mutex::Lock<PIPE_V>(0);"),
}
SOUND_LOCKS = on_the_950(LOCKED)


def test_pipes_take_a_mutex_in_the_kernels_order(emulator):
    emulator.open("950")
    x = np.arange(32, dtype=np.float32)
    assert (emulator.run(SOUND_LOCKS, x, out=32, cores=(0, 1)) == x).all()
    for words, body in BROKEN_LOCKS.items():
        assert words in emulator.report(body, cores=(0, 1))
