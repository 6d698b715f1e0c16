"""Whole sweeps on the stand-in cards."""

import shutil

import pytest

from support import FAKES, ROOT, best, manifest, measurements, summary, work_done
from tilesweep.core.errors import UserError
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages.job import STAGES


@pytest.mark.long
def test_a_sweep_verifies_times_and_meets_cublas(machine):
    folder = machine.sweep(device="auto")
    rows, (winner,) = measurements(folder), best(folder).to_dict("records")
    # The stand-in's kernel takes 2 us, 0.25 us a block, and 3 us for a cold L2.
    assert dict(zip(rows["tile_m"], rows["time_us"], strict=True)) == {8: 7, 16: 6, 32: 5.5}
    labels = rows[["status", "device", "source", "timer", "l2_cache", "clock_mhz"]]
    assert labels.drop_duplicates().values.tolist() == [
        ["ok", "gpu", "emulated", "events", "cold", 1275]
    ]
    assert rows["measured_at"].notna().all()
    assert (winner["tile_m"], winner["vendor_us"], winner["beats_vendor"]) == (32, 30, True)
    assert "Against cuBLAS" in summary(folder)

    environment, config = manifest(folder)["environment"], manifest(folder)["config"]
    device = environment["device"]
    assert (device["kind"], device["cuda"], device["driver"]) == ("gpu", "13.0.88", "580.65")
    assert (environment["cublas"], config["device"], config["gres"]) == ("13.0.2", "gpu", "gpu")
    clocks = [device[key] for key in ("sm_clock_mhz", "memory_clock_mhz", "power_limit_w")]
    assert clocks == [1410, 1593, 400]
    assert str(machine.folder) not in (folder / "manifest.json").read_text()

    # The card was at its power limit, below its boost clock, and that is no cause for doubt.
    assert work_done(machine.sweep(name="again"))[2:] == (0, 3)


@pytest.mark.long
def test_a_card_that_no_table_has_is_tuned_and_lacking_cublas_has_its_command(machine):
    machine.set_cards("GPU 8.0 56 NVIDIA A30")
    (machine.home / "lib/libcublas.so.13").unlink()
    folder = machine.sweep(soc="A30")
    (winner,) = best(folder).to_dict("records")
    assert (winner["status"], manifest(folder)["config"]["soc"]) == ("ok", "NVIDIA A30")
    assert winner["vendor_detail"].endswith("pip install 'nvidia-cublas==13.*'")
    assert "NVIDIA A30" in (folder / "report.html").read_text()


@pytest.mark.long
def test_installing_the_cublas_wheel_adds_its_time_and_measures_no_row_again(machine):
    wheel = machine.folder / "site/nvidia/cu13"
    for pattern in ("lib/libcublas*", "include/cublas*"):
        (hidden := machine.folder / "wheel" / pattern.partition("/")[0]).mkdir(parents=True)
        for path in list(machine.home.glob(pattern)):
            path.rename(hidden / path.name)
    assert "not_built" in best(machine.sweep())["vendor_detail"][0]
    shutil.move(machine.folder / "wheel", wheel)
    folder = machine.sweep()
    assert (best(folder)["vendor_us"][0], work_done(folder)[2:]) == (30, (0, 3))


@pytest.mark.long
@pytest.mark.parametrize(("slowdown", "cached"), [(1.1, 3), (1.3, 0)])
def test_a_card_may_differ_from_the_probes_by_what_a_power_limit_does(
    machine, monkeypatch, slowdown, cached
):
    def probe(work):
        machine.set(slowdown=1)
        real_probe(work)
        machine.set(slow_card=0, slowdown=slowdown)

    real_probe = STAGES["probe"]
    monkeypatch.setitem(STAGES, "probe", probe)
    assert ("Doubt its times" in summary(machine.sweep())) == (not cached)
    assert work_done(machine.sweep(name="again"))[3] == cached


@pytest.mark.long
def test_only_a_second_look_is_sustained_and_one_on_a_hot_card_is_not_cached(machine, monkeypatch):
    sustained, usual = [], Supervisor.measure

    def measure(supervisor, problem, library, name, **options):
        if options.get("sustained"):
            sustained.append(name.partition("_")[0])
            if len(sustained) == 1:
                machine.set(clock_reasons=0x40)
                supervisor.start()
        return usual(supervisor, problem, library, name, **options)

    monkeypatch.setattr(Supervisor, "measure", measure)
    machine.sweep()
    assert sorted(sustained) == ["cublas"] * 5 + ["plain"] * 5
    machine.set(clock_reasons=0)
    for name in ("cool", "cached"):
        machine.sweep(name=name)
        assert len(sustained) == 20


@pytest.mark.long
def test_a_users_op_is_checked_against_its_own_reference_and_exported(machine):
    own = shutil.copytree(FAKES / "cuda/family", machine.folder / "own")
    shutil.copy(ROOT / "config/examples/ops/silu_mul.py", own)
    family, template = own / "plain.py", own / "plain.cu.j2"
    family.write_text(family.read_text().replace("Op.GEMM", 'Op("silu_mul")'))
    text = template.read_text().replace("Element* c,", "const Element* up, Element* c,")
    text = text.replace("operand(2),", "operand(2), operand(3),")
    template.write_text(text)
    config = {"family_dir": str(own), "op": "silu_mul"}
    with pytest.raises(UserError, match="No kernel worked"):
        machine.sweep(**config)

    gated = "= sum / (1 + __builtin_expf(-sum)) * float(up[place * n + column]);"
    template.write_text(text.replace("= sum;", gated))
    folder = machine.sweep(**config)
    assert list(best(folder)[["op", "status", "final_check"]].iloc[0]) == ["silu_mul", "ok", True]
    assert "TILESWEEP_OP_SILU_MUL" in (folder / "export/tilesweep_gemm.h").read_text()
