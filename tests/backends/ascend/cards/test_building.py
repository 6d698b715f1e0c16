"""What CANN's compiler and runtime ask of our commands, and who is named when one fails."""

from dataclasses import replace

import pytest

from support import CHIP
from tilesweep.backends.ascend.cards.setup import choose_device
from tilesweep.backends.ascend.toolchain import npu
from tilesweep.backends.ascend.toolchain.cann import find_cann
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import NodeError
from tilesweep.core.settings import parse_settings
from tilesweep.core.status import Timer
from tilesweep.measure.cards.device import DeviceContext
from tilesweep.measure.cards.runner import Runner
from tilesweep.store.cache import Cache
from tilesweep.toolchain.compiler import CompileError, host_compiler


def build_empty_kernel(machine, change=lambda flags: flags):
    toolchain, cache = npu.kernel_toolchain(find_cann(), CHIP), Cache(machine.cache_dir)
    toolchain = replace(toolchain, flags=tuple(change(toolchain.flags)))
    return cache.library_path(toolchain.build([npu.EMPTY_KERNEL], [], cache).library)


def build_runtime(machine):
    cann = find_cann()
    kernels = npu.kernel_toolchain(cann, CHIP)
    return npu.build_runtime(host_compiler(), cann, kernels, Cache(machine.cache_dir))


@pytest.mark.parametrize("release", ["8.5.0", "9.0.0"])
def test_the_language_is_named_before_the_source_and_not_in_the_link(machine, release):
    machine.set_release(release)
    build_empty_kernel(machine)
    compiling, linking = machine.commands()
    assert compiling[compiling.index("-x") :][:3] == ["-x", "asc", "-c"]
    assert "-x" not in linking


def test_cann_8_5_lacks_the_newer_flag_for_the_language(machine):
    def newer(flags):
        return [*(flag for flag in flags if flag not in ("-x", "asc")), "--asc-aicore-lang"]

    with pytest.raises(CompileError, match="unknown argument: '--asc-aicore-lang'"):
        build_empty_kernel(machine, newer)
    machine.set_release("9.0.0")
    build_empty_kernel(machine, newer)


def test_only_the_hosts_symbols_are_hidden_since_a_hidden_entry_is_no_kernel(machine):
    _, cards = choose_device(parse_settings({"device": "npu", "cards": "0"}))
    runner = Runner(
        DeviceContext(cards, build_runtime(machine), Timer.EVENTS), Cache(machine.cache_dir), CHIP
    )
    assert runner.try_empty_kernel(build_empty_kernel(machine)) == 0
    assert "-fvisibility=hidden" in machine.commands()[-2]
    hidden = build_empty_kernel(machine, lambda flags: [*flags, "-fvisibility=hidden"])
    with pytest.raises(NodeError, match="the binary has no such kernel"):
        runner.try_empty_kernel(hidden)


def test_a_sweep_names_bisheng_when_it_is_bisheng_that_fails(machine):
    machine.set_release("8.5.1")
    machine.set(bisheng_refuses="-Wno-unused-value")
    with pytest.raises(UserError, match=r"^bisheng of CANN 8\.5\.1 can't build an empty") as raised:
        machine.sweep()
    assert "unknown argument: '-Wno-unused-value'" in str(raised.value)
    assert "g++" not in str(raised.value)
