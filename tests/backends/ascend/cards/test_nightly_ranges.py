"""A nightly job over a range of M, on the stand-in's cards."""

import pytest

from support import summary
from user import command


@pytest.mark.long
def test_a_vendor_that_has_become_faster_is_noticed(machine):
    space = machine.config["space"] | {"l1_m": [128], "l1_n": [256], "l1_k": [256], "l0_k": [64]}
    keys = {"shapes": "1..30x32x64", "budget": 2, "space": space}
    machine.set(aclnn_us=100, aclnn_repeats=0)
    first = machine.sweep(name="first", **keys)
    assert "vs aclnn" in summary(first)
    assert "declines" not in summary(first)
    status, output = command("compare", first, machine.sweep(name="cached", **keys))
    assert (status, "reused from the cache" in output) == (0, True), output

    machine.set(aclnn_us=3)
    later = machine.sweep(name="later", previous=str(first), **keys)
    assert "declined: keep aclnn" in summary(later)
    status, output = command("compare", first, later)
    assert (status, "now declined for the vendor's operator" in output) == (1, True), output
