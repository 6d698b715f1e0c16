"""YAML that is small as a file, and huge or bottomless once it is read."""

import pytest

from tilesweep.core.config.config_file import MAX_DEPTH, parse_yaml
from tilesweep.core.errors import UserError


def multiplied(first, form):
    """Each of nine anchors has the one before it ten times."""
    later = [f"&a{i + 1} " + form % ", ".join([f"*a{i}"] * 10) for i in range(9)]
    return f"[&a0 {first}, {', '.join(later)}]"


CHAIN = ", ".join(["&a0 [x]", *(f"&a{i + 1} [*a{i}]" for i in range(2000))])
BAD = {
    "lists": (multiplied("[x]", "[%s]"), "aliases repeat more than 1,000,000 characters"),
    "merges": (multiplied("{a: x}", "{<<: [%s]}"), "aliases repeat more than"),
    "text": (f"[&a {'x' * 20000}{', *a' * 100}]", "aliases repeat more than"),
    "deep lists": ("[" * 5000 + "]" * 5000, "nest more than 32 deep"),
    "deep maps": ('{"a": ' * 5000 + "1" + "}" * 5000, "nest more than 32 deep"),
    "deep by aliases": (f"[{CHAIN}]", "nest more than 32 deep"),
    "a circle": ("[&a [*a]]", "nest more than 32 deep"),
}


@pytest.mark.parametrize("case", BAD)
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--configfile", "bad.yaml"],
        ["space", "space={value}"],
        ["workload", "bad.yaml"],
        ["explain", "shapes=8x8x8", "calibration=bad.yaml"],
    ],
    ids=lambda words: words[0],
)
def test_it_gets_a_short_refusal(tilesweep, tmp_path, case, arguments):
    value, words = BAD[case]
    (tmp_path / "bad.yaml").write_text(f"space: {value}\n")
    status, said = tilesweep(*(word.replace("{value}", value) for word in arguments))
    assert status != 0
    assert words in said
    assert len(said) < 300


def test_the_limits_leave_room_for_ordinary_aliases_and_nesting():
    text = "first: &row {m: 16, n: 32}\nrows: [*row, {<<: *row, m: 64}]"
    assert parse_yaml(text, "")["rows"] == [{"m": "16", "n": "32"}, {"m": "64", "n": "32"}]
    deepest = "[" * MAX_DEPTH + "x" + "]" * MAX_DEPTH
    assert str(parse_yaml(deepest, "")).replace("'", "") == deepest
    with pytest.raises(UserError, match="name, line 1: lists and maps nest"):
        parse_yaml(f"[{deepest}]", "name")
