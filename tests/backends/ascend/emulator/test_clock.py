"""The simulated clock, against times worked out by hand from a chip with round figures."""

import numpy as np
import pytest

UNLIMITED = 1e9
ROUND_CHIP = {
    "clock_mhz": 1000,
    "launch_us": 1,
    "instruction_cycles": 0,
    "issue_cycles": 0,
    "transfer_start_cycles": 0,
    "transfer_latency_cycles": 0,
    "hbm_latency_cycles": 0,
    "request_cycles": 0,
    "miss_cycles": 0,
    "read_straddle_cycles": 0,
    "write_straddle_cycles": 0,
    "scalar_miss_cycles": 0,
    "miss_bytes_per_cycle": UNLIMITED,
    "fixpipe_elements_per_cycle": 64,
    "cube_latency_cycles": 0,
    "port_bytes_per_cycle": 128,
    "hbm_bytes_per_cycle": UNLIMITED,
    "l2_read_bytes_per_cycle": UNLIMITED,
    "l2_write_bytes_per_cycle": UNLIMITED,
}
BIG = np.zeros(1 << 20, np.float16)

# 64 KiB, 32 KiB, 512 products of fractals, and 16,384 elements.
COPY = "DataCopy(l1[131072], a, Rows(128, 256));"
LOAD = "LoadData(l0a[16384], l1, Fractals(64));"
MMAD = "Mmad(l0c, l0a, l0b, Sizes(128, 128, 128));"
STORE = "Fixpipe(c, l0c[16384], Store(128, 128));"
SHORT = "DataCopy(l1, a, Rows(128, 16, 256));"
REQUESTS = {"request_cycles": 3, "read_straddle_cycles": 10}
OWN_COPY = COPY.replace("a,", "a[GetBlockIdx() * 32768],")


@pytest.mark.parametrize(
    ("body", "blocks", "chip", "cycles"),
    [
        pytest.param("", 1, {}, 0, id="launch-alone"),
        pytest.param(COPY, 1, {}, 512, id="port"),
        pytest.param(COPY, 1, {"transfer_latency_cycles": 100}, 612, id="latency"),
        pytest.param(LOAD, 1, {}, 128, id="l0a"),
        pytest.param(LOAD.replace("l0a", "l0b"), 1, {}, 256, id="l0b"),
        pytest.param(MMAD, 1, {}, 512, id="cube"),
        pytest.param(
            MMAD, 1, {"issue_cycles": 7, "instruction_cycles": 5}, 524, id="issue-and-start"
        ),
        pytest.param(MMAD * 2, 1, {"cube_latency_cycles": 60}, 1084, id="cube-is-pipelined"),
        pytest.param(
            f"{MMAD} PipeBarrier<PIPE_M>(); {MMAD}",
            1,
            {"cube_latency_cycles": 60},
            1144,
            id="barrier-drains-the-cube",
        ),
        pytest.param(STORE, 1, {}, 256, id="fixpipe"),
        pytest.param(STORE, 1, {"l2_write_bytes_per_cycle": 64}, 1024, id="l2-write"),
        pytest.param(COPY + LOAD + MMAD + STORE, 1, {}, 512, id="pipes-overlap"),
        pytest.param(
            f"{COPY} SYNC(MTE2_MTE1); {LOAD} SYNC(MTE1_M); {MMAD} SYNC(M_FIX); {STORE}",
            1,
            {},
            512 + 128 + 512 + 256,
            id="flags-chain-them",
        ),
        pytest.param(f"{COPY} ALL; {MMAD}", 1, {}, 1024, id="barrier-on-all"),
        pytest.param(
            MMAD.replace("128))", "128, true, 3))")
            + "Fixpipe(c, l0c, Store(128, 128, NoQuant, 3));",
            1,
            {},
            512,
            id="unit-flag-overlaps",
        ),
        pytest.param(COPY, 1, REQUESTS, 512 + 128 * 3, id="a-request-for-each-burst"),
        pytest.param(SHORT, 1, REQUESTS, 32 + 128 * 3, id="short-rows"),
        pytest.param(SHORT.replace("a,", "a[1],"), 1, REQUESTS, 32 + 128 * 3, id="inside-a-burst"),
        pytest.param(
            COPY.replace("a,", "a[1],"), 1, REQUESTS, 512 + 128 * (2 * 3 + 10), id="straddling"
        ),
        pytest.param(
            "DataCopy(l1, a, Rows(64, 512));", 1, REQUESTS, 512 + 128 * 3, id="two-whole-bursts"
        ),
        # Of each 4 rows of 384 bytes, the second and third straddle.
        pytest.param(
            "Fixpipe(c, l0c, Store(128, 96));",
            1,
            {"write_straddle_cycles": 10},
            64 * 10,
            id="straddling-store",
        ),
        pytest.param(
            COPY + SHORT,
            1,
            {"transfer_start_cycles": 10, "transfer_latency_cycles": 100},
            522 + 42 + 100,
            id="latency-is-pipelined",
        ),
        pytest.param(
            f"{COPY} ALL; {COPY}",
            1,
            {"miss_cycles": 2, "miss_bytes_per_cycle": 256, "hbm_latency_cycles": 700},
            512 + 128 * 2 + 256 + 700 + 512,
            id="only-a-miss-waits-for-hbm",
        ),
        pytest.param(SHORT, 1, {"hbm_bytes_per_cycle": 64}, 256, id="a-miss-fetches-a-sector"),
        pytest.param(
            "a.GetValue(0); a.GetValue(31); a.GetValue(32);",
            1,
            {"scalar_miss_cycles": 100},
            200,
            id="scalar-lines",
        ),
        pytest.param(OWN_COPY, 4, {}, 512, id="cores-overlap"),
        pytest.param(COPY, 4, {"l2_read_bytes_per_cycle": 256}, 1024, id="l2-is-shared"),
        pytest.param(OWN_COPY, 4, {"hbm_bytes_per_cycle": 64}, 4096, id="hbm-is-shared"),
        pytest.param(COPY, 4, {"hbm_bytes_per_cycle": 64}, 1024, id="cores-share-a-miss"),
        pytest.param(f"{COPY} ALL; {COPY}", 1, {"hbm_bytes_per_cycle": 64}, 1536, id="l2-hit"),
        pytest.param(
            f"{COPY} ALL; {COPY}",
            1,
            {"hbm_bytes_per_cycle": 64, "l2_bytes": 32768},
            2048,
            id="l2-too-small",
        ),
    ],
)
def test_cycles(emulator, body, blocks, chip, cycles):
    emulator.open(**ROUND_CHIP | chip)
    assert emulator.cycles(body, a=BIG, out=16384, blocks=blocks) == pytest.approx(cycles, abs=1)


def test_starting_the_vector_cores_costs_more(emulator):
    emulator.open(**ROUND_CHIP, mixed_launch_us=2)
    assert emulator.cycles("", mixed=True) - emulator.cycles("") == pytest.approx(2000, abs=1)


def test_a_launch_starts_cold_and_takes_the_same_time_as_before(emulator):
    times = [emulator.cycles(OWN_COPY, a=BIG, blocks=20) for _ in range(3)]
    assert times[0] == times[1] == times[2]


def test_timed_repeats_only_replay_the_clock(emulator):
    assert emulator.run("*c.GetPhyAddr() = 1;" + MMAD)[0] == 1
    emulator.device.fill(emulator.output, 0)
    assert len(set(emulator.device.time(emulator.call, 5))) == 1
    assert not emulator.device.download(emulator.output, 0, 4).any()
