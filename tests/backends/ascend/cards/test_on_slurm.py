"""device=npu on the test cluster, with the test install's cards in each node."""

import json
import shutil
from dataclasses import asdict

import pytest

from support import SMALL_SWEEP, assert_same_tables, manifest, measurements
from tilesweep.hardware.chip import find_chip

pytestmark = pytest.mark.long


def test_odd_nodes_are_refused_and_jobs_keep_to_their_cards(machine, cluster, user, monkeypatch):
    config = machine.config | {"space": SMALL_SWEEP["space"], "timer": "events"}
    (user.folder / "sweep.json").write_text(json.dumps(config))
    assert user.sweep("name=local", "seed=0", "cache_dir=local-cache").returncode == 0

    # n1 has another driver, n2 another chip, and n3 a broken card. The submit host has no CANN.
    odd = {"n1": "DRIVER=24.1.0", "n2": "NOISE=0", "n3": "FAILING_CARD=1", "n4": "NOISE=0"}
    for node, setting in odd.items():
        for name in ("log", "commands", "strangers", "chip"):
            shutil.copy(machine.folder / name, cluster.folder / node)
        (cluster.folder / node / "log").write_text("")
        lines = [
            f"STANDIN_{setting}",
            f"STANDIN_DIR={cluster.folder / node}",
            "STANDIN_ERROR=507015",
        ]
        lines.append(f"ASCEND_HOME_PATH={machine.home}")
        (cluster.folder / node / "env").write_text("".join(f"export {line}\n" for line in lines))
    table = asdict(find_chip("a2", "910B4"))
    (cluster.folder / "n2/chip").write_text(" ".join(f"{k}={v}" for k, v in table.items()))
    monkeypatch.delenv("ASCEND_HOME_PATH")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0")

    done = user.sweep("--profile", "slurm", "job_time=0.1s", "driver=25.2.0", "soc=910B3")
    assert done.returncode == 0, done.stdout + done.stderr
    assert_same_tables(
        user.results, user.results.with_name("local"), ["host", "card", "measured_at"]
    )
    rows, cards = measurements(user.results), manifest(user.results)["cards"]
    assert set(zip(rows["host"], rows["card"], strict=True)) <= {("n3", 0), ("n4", 0), ("n4", 1)}
    assert "this machine's is 24.1.0" in cards["refused_nodes"]["n1"]
    assert "Ascend910B4" in cards["refused_nodes"]["n2"]
    assert [(card["host"], card["card"]) for card in cards["set_aside"]] == [("n3", 1)]
    for words in ("Node n1 is refused", "Node n2 is refused", "Card 1 of n3 was set aside"):
        assert words in done.stdout
    for node in ("n1", "n2"):
        assert not (cluster.folder / node / "log").read_text()
