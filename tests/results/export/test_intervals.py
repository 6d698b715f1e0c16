"""Ranges of M: the table, the header, the JSON, the tilings, the command and the API all agree."""

import itertools
import json
import random
import shutil
from dataclasses import astuple, replace

import pandas as pd
import pytest

import tilesweep as api
from results.export.exports import DECLINED, Caller, build, export, table
from results.export.made_up import Header, kernel_for, row_for, write_sweep
from support import CHIP, ROOT, best, measurements, problem
from tilesweep.core.kernel import source_name
from tilesweep.core.m_range import Calls, MRange, Weight
from tilesweep.families.registry import all_families
from tilesweep.ops.users import load_ops
from tilesweep.results.export import describe_export
from tilesweep.store.intervals import Interval, read_intervals, runs_of, write_intervals
from tilesweep.store.manifest import read_manifest
from tilesweep.workloads.groups import problem_of

VENDOR, FAILED = "the vendor's operator was not beaten", 'no kernel "worked" ??/'
OWN_OPS = ROOT / "config/examples/ops"
LABEL = 'end */ "quoted"\n#error | <b>'
# Each differs from another in one thing, so that a search by too short a key goes wrong.
WEIGHTS = [
    Weight.of(problem(1, *sizes, **keys))
    for *sizes, keys in (
        (256, 512, {}),
        (512, 256, {}),
        (256, 512, {"layout": "rc"}),
        (256, 512, {"batch": 2}),
        (256, 512, {"dtype": "bf16"}),
        (256, 512, {"op": "grouped_m", "groups": [1] * 4}),
        (256, 512, {"op": "grouped_m", "groups": [1] * 8}),
    )
]
SPANS = ((1, 150), (200, 330))
# Between the two ranges of its weight, and of a weight with no range.
SINGLES = [problem(170, 256, 512), problem(64, 128, 128)]


def at(weight, m):
    return problem_of(weight.kind, weight.shape(m), weight.groups, seed=0)


def keys_of(weight):
    return vars(weight.kind) | {"groups": weight.groups or None}


def arguments_for(kernel, wanted):
    return list(all_families()[kernel.family].arguments(kernel.axes, wanted, CHIP))


def drawn_kernel(draw, wanted):
    rows = draw.choice([16, 32, 64])
    if wanted.groups:
        return kernel_for(wanted, "ascendc_grouped", l1_m=rows, l0_m=rows)
    if draw.random() < 0.4:
        return kernel_for(wanted, "pp_matmul", m0=rows)
    return kernel_for(wanted, l1_m=rows, l0_m=rows)


def drawn_intervals(draw, weight, low, high):
    starts = [low, *sorted(draw.sample(range(low + 1, high), 5)), high, high + 1]
    for m_from, after in itertools.pairwise(starts):
        inside = draw.randrange(m_from, after)
        facts = {"label": LABEL, "share": 1 / 7, "source": "measured", "m_inside": inside}
        interval = Interval(weight, m_from, after - 1, None, **facts)
        if (chance := draw.random()) < 0.12:
            yield replace(interval, declined=VENDOR, vendor_won=True, time_us=9.0, vendor_us=8.0)
        elif chance < 0.2:
            yield replace(interval, declined=FAILED)
        else:
            kernel = drawn_kernel(draw, at(weight, m_from))
            arguments = (arguments_for(kernel, at(weight, m)) for m in range(m_from, after))
            runs = runs_of(m_from, arguments) if kernel.family == "pp_matmul" else []
            times = {"time_us": 10.0 + inside, "baseline_us": 20.0 + 2 * inside}
            yield replace(interval, kernel=kernel, argument_runs=runs, **times)


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    """A made-up sweep and its intervals. No interval has the kernel that won an anchor."""
    draw = random.Random(0)
    ranges = [MRange(weight, (Calls(*span, 1),)) for weight in WEIGHTS for span in SPANS]
    intervals = [y for x in ranges for y in drawn_intervals(draw, x.weight, x.m_from, x.m_to)]
    winners, others = [row_for(x, kernel_for(x, l1_k=128), 5.0) for x in SINGLES], []
    for number, each in enumerate(intervals[::2]):
        anchor = at(each.weight, each.m_to)
        family = "ascendc_grouped" if anchor.groups else "ascendc_matmul"
        winners.append(row_for(anchor, kernel_for(anchor, family, l1_m=48, l0_m=48), 1.0))
        if each.kernel and number % 3:
            others.append(row_for(anchor, each.kernel, 2.0, final_check=False))
    folder = tmp_path_factory.mktemp("ranged")
    write_sweep(folder, winners, others, intervals, ranges=ranges)
    export(folder, folder / "export")
    return folder, intervals


@pytest.fixture(scope="module")
def header(ranged):
    return Header(ranged[0] / "export")


def check_all_agree(folder, header, tilesweep, asked):
    """Ask every reader about pairs of a weight and an M inside a range."""
    results, entries = api.load(folder), table(header.out)["intervals"]
    stored = pd.read_parquet(folder / "intervals.parquet")
    pd.testing.assert_frame_equal(results.intervals, stored)
    rows = stored.astype(object).where(stored.notna(), None).to_dict("records")
    weights = [Weight.from_row(row) for row in rows]
    problems = [at(weight, m) for weight, m in asked]
    answers = header.ask(problems)
    assert header.ask(problems, nearest=True) == answers
    printed = {}
    for weight, pairs in itertools.groupby(asked, key=lambda pair: pair[0]):
        sizes = [m for _, m in pairs]
        keys = [f"{key}={value}" for key, value in keys_of(weight).items() if value]
        shapes = [str(weight.shape(m)) for m in sizes]
        said = tilesweep("best", str(folder), *shapes, *keys, "--json")[1]
        printed[weight] = dict(zip(sizes, json.JSONDecoder().raw_decode(said)[0], strict=True))

    for (weight, m), wanted, answer in zip(asked, problems, answers, strict=True):
        (place,) = (
            i for i, x in enumerate(rows) if weights[i] == weight and x["m_from"] <= m <= x["m_to"]
        )
        row, entry = rows[place], entries[place]
        match = results.lookup(astuple(wanted.shape), **keys_of(weight))
        source, arguments = row["kernel"] and source_name(row["kernel"]), []
        if row["family"] in all_families():
            arguments = all_families()[row["family"]].arguments(dict(row["tile"]), wanted, CHIP)
        assert answer.words == (source or row["declined"])
        assert answer.arguments == list(arguments)
        assert answer.tiling == (list(arguments) if row["family"] == "pp_matmul" else [])
        assert (Weight.from_row(entry), entry["kernel"]) == (weight, source)
        assert (match.kernel, match.exact, match.m_from) == (row["kernel"], True, row["m_from"])
        assert match.timed_m == (row["m_inside"] if source else None)
        for name in ("m_from", "m_to", "declined", "vendor_won", "m_inside", "time_us"):
            assert row[name] == entry[name] == match.row[name] == printed[weight][m][name]
        assert printed[weight][m]["kernel"] == row["kernel"]
        assert printed[weight][m]["arguments"] == (" ".join(map(str, arguments)) or None)
        begun = [run for run in entry["argument_runs"] if run["m_from"] <= m]
        for run in begun[-1:]:
            pairs = zip(run["values"], run["steps"], strict=True)
            assert [value + step * (m - run["m_from"]) for value, step in pairs] == list(arguments)


def test_every_reader_gives_the_same_answer(ranged, header, tilesweep):
    folder, intervals = ranged
    draw = random.Random(1)
    asked = [
        (each.weight, m)
        for each in intervals
        for m in sorted({each.m_from, draw.randint(each.m_from, each.m_to), each.m_to})
    ]
    assert {each.declined for each in intervals} == {None, VENDOR, FAILED}
    assert max(len(each.argument_runs) for each in intervals) > 2
    check_all_agree(folder, header, tilesweep, asked)


def test_outside_a_range_an_m_is_untuned_and_the_nearest_rule_holds(ranged, header):
    results = api.load(ranged[0])
    problems = [at(weight, m) for weight in WEIGHTS for m in (151, 171, 199, 331, 5000)]
    problems += [problem(m, n, 512) for m in (1, 90, 300) for n in (255, 128, 4096)]
    assert {each.words for each in header.ask(problems)} == {"this problem was not tuned"}
    answers = header.ask(problems, nearest=True)
    for wanted, answer in zip(problems, answers, strict=True):
        shape, keys = astuple(wanted.shape), keys_of(Weight.of(wanted))
        with pytest.raises(api.NotTunedError):
            results.lookup(shape, **keys)
        match = results.lookup(shape, nearest=True, **keys)
        assert answer.words == (match.kernel or f"{VENDOR} on the nearest tuned shape")
        assert (match.exact, match.vendor_won) == (False, match.kernel is None)
        assert answer.tiling == []
    assert header.ask(SINGLES)[0].words == results.lookup("170x256x512").kernel


def test_the_nearest_interval_decides_though_it_has_no_anchor(tmp_path, tilesweep):
    anchor = problem(40, 64, 128)
    weight, kernels = Weight.of(anchor), [kernel_for(anchor, l1_m=m, l0_m=m) for m in (16, 32)]
    intervals = [
        Interval(weight, 17, 32, kernels[0], source="measured"),
        Interval(weight, 33, 80, kernels[1], source="measured"),
        Interval(weight, 81, 96, None, VENDOR, vendor_won=True, source="measured"),
    ]
    record = {"ranges": [MRange(weight, (Calls(17, 96, 1),))]}
    write_sweep(tmp_path / "a2", [row_for(anchor, kernels[1], 1.0)], [], intervals, **record)
    asked = [problem(16, 64, 128), problem(20, 64, 256), problem(80, 64, 256), problem(97, 64, 128)]
    answers = Header(export(tmp_path / "a2", tmp_path / "out")).ask(asked, nearest=True)
    for wanted, answer, place in zip(asked, answers, (0, 0, 1, 2), strict=True):
        own = intervals[place]
        words = own.kernel.name if own.kernel else f"{VENDOR} on the nearest tuned shape"
        assert answer.words == words
        said = tilesweep("best", "a2", str(wanted.shape), "--nearest")[1]
        assert f"The nearest is {own.m_from}..{own.m_to}x64x128" in said
        assert "unverified on this shape" in said


def test_anchors_follow_their_intervals_and_take_no_part_in_the_cover(ranged):
    folder, intervals = ranged
    exported, rows = table(folder / "export"), best(folder).astype(object)
    rows = rows.where(rows.notna(), None).to_dict("records")
    assert [each.get("anchor") for each in exported["problems"][:3]] == [None, None, True]
    anchors = zip(intervals[::2], rows[2:], exported["problems"][2:], strict=True)
    for number, (interval, row, entry) in enumerate(anchors):
        name = interval.kernel and interval.kernel.name
        assert (row["shipped_kernel"], row["declined"]) == (name, interval.declined)
        assert (entry["kernel"], entry["declined"]) == (name and source_name(name), row["declined"])
        assert entry["arguments"] == interval.arguments_at(row["m"])
        assert entry["vendor_won"] == interval.vendor_won
        assert row["shipped_us"] == entry["time_us"] == (2.0 if name and number % 3 else None)
    assert not [each for each in exported["kernels"] if each["tile"].get("l1_m") == 48]
    assert (exported["cover"]["loss"], exported["cover"]["worst_loss"]) == (0, 0)


def test_the_readme_and_the_summary_count_intervals_and_not_anchors(ranged):
    out, intervals = ranged[0] / "export", ranged[1]
    served = [each for each in intervals if each.kernel]
    kernels = len({source_name(each.kernel.name) for each in served}) + 1
    assert describe_export(out) == (
        f"{kernels} kernels for {len(served)} intervals in 14 ranges of M and for 2 problems, "
        "losing 0.0% overall and 0.0% on the worst shape (measured times); "
        f"{len(intervals) - len(served)} intervals declined; "
        "tilings for your own operator in tilings/pp_matmul.h"
    )
    readme = (out / "README.md").read_text()
    assert readme.count(" at M = ") == len(served)
    assert readme.count("Declined: ") == len(intervals) - len(served)
    assert f"{served[0].time_us:.2f} at M = {served[0].m_inside}, measured" in readme
    assert "<b>" not in readme
    assert "For .\n" not in (out / "catlass_tiles.md").read_text()


def test_best_says_which_m_a_time_is_for(ranged, tilesweep):
    folder, intervals = ranged
    own = [each for each in intervals if each.weight == WEIGHTS[1]]
    served = max((x for x in own if x.kernel), key=lambda each: each.m_to - each.m_from)
    status, said = tilesweep("best", str(folder), f"{served.m_to}x512x256")
    assert status == 0
    assert f"{served.m_to}x512x256 is in {served.m_from}..{served.m_to}x512x256 fp16 rr" in said
    assert f"{served.time_us:.2f} us (measured) at M = {served.m_inside}; 2.00x" in said


@pytest.mark.parametrize(("reason", "status"), [(VENDOR, 0), (FAILED, 1)])
def test_best_says_why_an_interval_is_declined(ranged, tilesweep, reason, status):
    interval = next(each for each in ranged[1] if each.declined == reason)
    keys = [f"{key}={value}" for key, value in keys_of(interval.weight).items() if value]
    answer = tilesweep("best", str(ranged[0]), str(interval.weight.shape(interval.m_to)), *keys)
    assert (answer[0], f"ships   nothing: {reason}" in answer[1]) == (status, True)
    assert (f"at M = {interval.m_inside}: keep aclnn" in answer[1]) == (reason == VENDOR)


def test_a_range_lists_its_intervals_and_no_shape_lists_all(ranged, tilesweep):
    folder, intervals = ranged
    results = api.load(folder)
    spans = [(each.m_from, each.m_to) for each in intervals]
    listed = results.winners()
    assert [(x.m_from, x.m_to) for x in listed] == [(170, 170), (64, 64), *spans]
    assert [each.is_interval for each in listed[:3]] == [False, False, True]
    assert len(json.loads(tilesweep("best", str(folder), "--json")[1])) == len(listed)
    assert tilesweep("best", str(folder))[1].count("\n\n") == len(listed) - 1

    found = results.winners("150..200x256x512", **keys_of(WEIGHTS[0]))
    assert [(x.m_from, x.m_to) for x in found] == [spans[6], (170, 170), spans[7]]
    keys = ("op=gemm", "dtype=fp16", "layout=rr")
    said = tilesweep("best", str(folder), "150..400x256x512", *keys)[1]
    assert said.count("x256x512 fp16 rr\n") + said.count("x256x512 fp16 rr (") == 9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["44x256x512"], "Add one of: op=gemm dtype=fp16 layout=rr;"),
        (["1..9x256x512", "op=grouped_m"], "1..9x256x512 is ambiguous"),
        (["44x256x512", "op=grouped_m"], "Add one of: groups=4; groups=8."),
        (["400x512x256", "layout=rr"], "The nearest that were: 200..330x512x256 fp16 rr; "),
        (["400..500x512x256"], "No M of 400..500x512x256 was tuned."),
        (["1..9x512x256", "--nearest"], "--nearest takes one M"),
        (["1-9x512x256"], "two dots"),
        (["9x1..512x256"], "only M can be a range"),
    ],
)
def test_misses_and_bad_ranges_say_what_to_do(ranged, tilesweep, arguments, words):
    status, said = tilesweep("best", str(ranged[0]), *arguments)
    assert (status, words in said) == (1, True), said


def test_best_names_the_parts_of_a_range_that_were_not_tuned(tmp_path, tilesweep):
    tuned = [problem(m, 64, 64) for m in (1, 3)]
    write_sweep(tmp_path / "a2", [row_for(each, kernel_for(each), 1.0) for each in tuned])
    status, said = tilesweep("best", "a2", "1..9x64x64")
    assert (status, said.count("  kernel  ")) == (1, 2)
    assert "Of 1..9x64x64, M = 2, 4..9 was not tuned." in said
    results = api.load(tmp_path / "a2")
    assert (len(results.intervals), "m_from" in results.intervals) == (0, True)
    with pytest.raises(api.UserError, match="call winners"):
        results.lookup("1..9x64x64")


def test_tiling_matmul_checks_both_ends_of_each_run(tmp_path, tilesweep):
    anchor = problem(40, 64, 64)
    kernel = kernel_for(anchor, "matmul_api")
    arguments = (arguments_for(kernel, problem(m, 64, 64)) for m in range(33, 41))
    interval = Interval(Weight.of(anchor), 33, 40, kernel, argument_runs=runs_of(33, arguments))
    record = {"ranges": [MRange(interval.weight, (Calls(33, 40, 1),))]}
    write_sweep(tmp_path / "a2", [row_for(anchor, kernel, 1.0)], [], [interval], **record)
    path = export(tmp_path / "a2", tmp_path / "out") / "tilings/matmul_api.json"
    status, said = tilesweep("tiling", "matmul", str(path))
    assert (status, "2 legal, 0 illegal" in said) == (0, True), said
    tilings = json.loads(path.read_text())
    assert tilings["tilings"] == []
    tilings["intervals"][0]["runs"][0]["steps"]["baseK"] = 1
    path.write_text(json.dumps(tilings))
    assert tilesweep("tiling", "matmul", str(path))[0] == 1


def test_tolerances_leave_ranges_alone_and_say_so(ranged, tilesweep, tmp_path):
    status, said = tilesweep("export", str(ranged[0]), "--out=out", "--tolerance=50")
    assert (status, "The tolerances don't apply to ranges of M" in said) == (0, True)
    assert table(tmp_path / "out")["intervals"] == table(ranged[0] / "export")["intervals"]


def first_run(interval, **changes):
    first, *others = interval.argument_runs
    return replace(interval, argument_runs=[replace(first, **changes), *others])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda x: replace(x, m_from=None), "not a whole number"),
        (lambda x: replace(x, m_to=2**40), "not a whole number"),
        (lambda x: replace(x, m_to=x.m_to + 1), "two intervals have"),
        (lambda x: replace(x, m_to=x.m_to - 1), "no interval has"),
        (lambda x: replace(x, kernel=None), "either a kernel or the reason"),
        (lambda x: replace(x, argument_runs=[]), "no arguments"),
        (lambda x: first_run(x, m_from=x.m_from + 1), "don't go upwards"),
        (lambda x: first_run(x, steps=[0]), "differ in length"),
        (lambda x: first_run(x, steps=[None] * 18), "at most 18 digits"),
        (lambda x: first_run(x, steps=[10**18 - 1] * 18), "at most 18 digits"),
        (lambda x: replace(x, kernel=replace(x.kernel, name="a();//-b")), "can't name a kernel"),
    ],
)
def test_a_damaged_table_never_becomes_code(ranged, tilesweep, tmp_path, damage, words):
    folder = shutil.copytree(ranged[0], tmp_path / "a2", ignore=shutil.ignore_patterns("export"))
    victim = max(ranged[1], key=lambda each: len(each.argument_runs) * (each.m_to < 140))
    write_intervals(folder, [damage(each) if each is victim else each for each in ranged[1]])
    status, said = tilesweep("export", "a2", "--out=out")
    assert (status, words in said, (tmp_path / "out").exists()) == (1, True, False), said


WORKLOAD = [
    {"m": "1..70", "n": 64, "k": 128} | keys
    for keys in (
        {},
        {"op": "bias"},
        {"op": "grouped_m", "groups": 4},
        {"op": "silu_mul", "layout": "rc"},
    )
]


@pytest.mark.long
def test_swept_ranges_run_at_an_m_that_was_never_measured(sweep, tilesweep):
    """One library has compiled tiles, a run-time tiling, a grouped op and an op of the user's."""
    keys = {"shapes": None, "families": None, "space": "wide", "search": "guided", "budget": 2}
    folder = sweep(**keys, workload=WORKLOAD, family_dir=str(OWN_OPS))
    load_ops([OWN_OPS])
    intervals, out = read_intervals(folder, read_manifest(folder)), folder / "export"
    families = {"ascendc_matmul", "pp_matmul", "ascendc_grouped", "gated_mlp"}
    assert {each.kernel.family for each in intervals} == families
    weights = dict.fromkeys(each.weight for each in intervals)
    check_all_agree(folder, Header(out), tilesweep, list(itertools.product(weights, range(1, 71))))
    build(out)
    caller, rows, draw = Caller(out), measurements(folder), random.Random(0)
    ran_unmeasured = set()
    for each in intervals:
        sizes = range(each.m_from, each.m_to + 1)
        unmeasured = sorted(set(sizes) - set(rows["m"][rows["op"] == each.weight.kind.op]))
        # A short interval may have been timed at every M.
        answer = caller.run(at(each.weight, draw.choice(unmeasured or sizes)), host_sizes=False)
        assert answer.words == source_name(each.kernel.name)
        ran_unmeasured |= {each.weight} if unmeasured else set()
    assert ran_unmeasured == weights.keys()
    beyond = caller.ask([at(weight, 71) for weight in weights], nearest=False)
    assert {each.status for each in beyond} == {DECLINED}
