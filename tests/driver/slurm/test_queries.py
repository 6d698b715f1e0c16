"""Reading Slurm's answers, in forms that the test cluster doesn't give."""

import pytest

from tilesweep.core import slurm
from tilesweep.core.errors import UserError
from tilesweep.core.settings import parse_settings
from tilesweep.stages.work.nodes import blaming_the_node
from tilesweep.sweep.placement import on_cluster

SINFO = """\
c1|cpu*|(null)
a1|npu|npu:910b3:8(S:0-1),nic:2
a2|npu|npu:910b4:4(S:0),npu:910b3:2(S:1)
a2|debug|npu:910b4:4(S:0),npu:910b3:2(S:1)
"""


def placed(monkeypatch, **config):
    monkeypatch.setattr(slurm, "ask", lambda *_: SINFO)
    return on_cluster(parse_settings({"device": "npu"} | config), 500, is_slurm=True)


@pytest.mark.parametrize(
    ("config", "gres", "at_once"),
    [
        ({"card_partition": "npu,debug"}, "npu:1", 14),
        ({"card_partition": "npu", "gres": "npu:910b3"}, "npu:910b3:1", 10),
        ({"card_partition": "npu", "cards_per_job": 4}, "npu:4", 3),
        ({"gres": "none"}, None, 500),
        ({"device": "none"}, None, 500),
    ],
)
def test_shards_are_sized_for_the_cards_that_there_are(monkeypatch, config, gres, at_once):
    placement = placed(monkeypatch, **config)
    assert (placement.gres, placement.profilers.count) == (gres, at_once)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"device": "auto"}, "the device must be named"),
        ({}, "No node of the default partition has the GRES 'npu'"),
        ({"card_partition": "npus"}, "card_partition: Slurm has no partition 'npus'. Did you mean"),
        ({"card_partition": "npu", "gres": "np"}, "has the GRES 'np'"),
        ({"card_partition": "npu", "cards_per_job": 16}, "more than 8 cards"),
    ],
)
def test_what_slurm_would_refuse_is_refused_first(monkeypatch, config, words):
    with pytest.raises(UserError, match=words):
        placed(monkeypatch, **config)


@pytest.mark.parametrize(
    ("resources", "indices"),
    [
        ("GRES=npu:1(IDX:3)", [3]),
        ("GRES=nic:1(IDX:7),npu:910b3:3(IDX:0-1,5)", [0, 1, 5]),
        ("GRES_IDX=npu(IDX:2-3)", [2, 3]),
        ("GRES=npu(CNT:2)", None),
        ("GRES=npux:1(IDX:0)", None),
        ("GRES=", None),
    ],
)
def test_a_jobs_cards_come_from_its_description(monkeypatch, resources, indices):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    text = f"JobId=7\n   JOB_GRES=npu:1\n     Nodes=a1 CPU_IDs=0-1 Mem=500 {resources}\n   Nice=0\n"
    monkeypatch.setattr(slurm, "ask", lambda *_: text)
    assert slurm.granted_indices("npu") == indices


def test_a_busy_controller_is_asked_again_and_blames_no_node(monkeypatch, tmp_path):
    script = f"echo >> {tmp_path}/asked; echo 'Socket timed out' >&2; exit 1"
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\n{script}")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(slurm, "_PAUSES_S", (0, 0))
    with pytest.raises(slurm.SlurmError, match="Socket timed out"), blaming_the_node():
        slurm.granted_indices("npu")
    assert (tmp_path / "asked").read_text() == "\n" * 3
