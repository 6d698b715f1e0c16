"""A family's own headers are in its kernels' keys, and are exported as they were verified."""

import shutil

import pytest

from results.export.exports import Caller, build, export, make
from support import ROOT, best, contents, measurements, problem, work_done
from tilesweep.core.errors import UserError
from tilesweep.families.own_headers import OwnHeaders
from tilesweep.families.registry import all_families
from tilesweep.store.results import damage_in

RIGHT, WRONG = "#define KNOB_DROP 0\n", "#define KNOB_DROP 64\n"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "config/examples/families", tmp_path / "my families")


@pytest.fixture
def sweep_with(sweep, folder):
    """Sweep the example family with these lines on top. KNOB_DROP cuts its K short."""
    template = folder / "one_stage.cpp.j2"
    text = template.read_text().replace("step < k;", "step + KNOB_DROP < k;")

    def run(includes, **changes):
        template.write_text(f"{text}{{% block includes %}}\n{includes}\n{{% endblock %}}\n")
        config = {"family_dir": str(folder), "families": "one_stage", "shapes": "64x64x256"}
        return sweep(**config, space={"side": [64], "depth": [64]}, **changes)

    return run


@pytest.mark.parametrize(
    "includes",
    [
        '#include "{{ family.template.parent }}/knob.h"',
        '#include "knob.h"',
        "#include <knob.h>",
        "/* All knobs. */ # include<{{ family.template.parent }}/knob.h>",
    ],
    ids=["by its full path", "beside the template", "on CPATH", "after a comment"],
)
@pytest.mark.long
def test_an_edited_header_is_compiled_again(sweep_with, folder, tmp_path, monkeypatch, includes):
    if "<knob" in includes:
        monkeypatch.setenv("CPATH", str(folder))
    (folder / "knob.h").write_text(RIGHT)
    first = sweep_with(includes, name="first")
    assert (first / "export/kernels/include/one_stage/knob.h").read_text() == RIGHT
    assert not any(bytes(tmp_path) in content for content in contents(first).values())

    (folder / "knob.h").write_text(WRONG)
    with pytest.raises(UserError, match="No kernel worked"):
        sweep_with(includes, name="first")
    assert list(measurements(first)["status"]) == ["wrong_result"]
    assert work_done(first) == (1, 0, 1, 0)

    (folder / "knob.h").write_text(RIGHT)
    assert work_done(sweep_with(includes, name="third")) == (0, 1, 0, 1)


@pytest.mark.parametrize(
    "naming",
    ["#define QUOTED(x) #x\n#define KNOB QUOTED(%s)", '#define KNOB "%s"'],
    ids=["pieced together", "written out"],
)
@pytest.mark.long
def test_a_header_that_a_macro_names_is_pinned(sweep_with, folder, tmp_path, naming):
    (knob := tmp_path / "knob.h").write_text(RIGHT)
    (folder / "names.h").write_text(naming % knob)
    includes = '#include "names.h"\n#include KNOB'
    out = export(sweep_with(includes), tmp_path / "export")
    assert [path.read_text() for path in out.rglob("knob.h")] == [RIGHT]
    assert len(list(out.rglob("*.pinned"))) == 1
    assert make(out, "--dry-run").returncode == 0

    knob.write_text(WRONG)
    assert f"not as it was verified: {knob}" in make(out).stderr
    assert make(out, "--dry-run", "ALLOW_OTHER_HEADERS=1").returncode == 0
    with pytest.raises(UserError, match="No kernel worked"):
        sweep_with(includes)


@pytest.mark.long
def test_a_failure_in_a_header_is_cached_until_it_is_mended(sweep_with, folder, tmp_path):
    (folder / "knob.h").write_text("#error unfinished")
    for name, work in (("first", (1, 0, 0, 0)), ("second", (0, 1, 0, 0))):
        with pytest.raises(UserError, match="No kernel worked"):
            sweep_with('#include "knob.h"', name=name)
        assert work_done(tmp_path / "out" / name) == work
    (folder / "knob.h").write_text(RIGHT)
    assert best(sweep_with('#include "knob.h"', name="second"))["status"].item() == "ok"


@pytest.mark.long
def test_the_export_builds_what_was_verified_once_the_originals_are_gone(
    sweep_with, folder, tmp_path
):
    (common := tmp_path / "common $code").mkdir()
    (folder / "parts").mkdir()
    (folder / "parts/outer.h").write_text('#pragma once\n#include "../../common $code/a knob.h"\n')
    cycle = f'#pragma once\n#include "{folder}/parts/outer.h"\n'
    (common / "a knob.h").write_bytes(f"{cycle}// 旋钮\r\n{RIGHT}".encode("gbk"))
    results = sweep_with('#include "parts/outer.h"')
    assert not damage_in(results)
    for original in (common, folder):
        shutil.rmtree(original)

    build(out := export(results, tmp_path / "export"))
    assert Caller(out).run(problem(64, 64, 256, layout="rc")).words == best(results)["kernel"][0]

    (results / "sources/include/one_stage/parts/outer.h").write_text(WRONG)
    with pytest.raises(UserError, match=r"outer\.h has changed since it was verified"):
        export(results, tmp_path / "again")


def test_headers_of_the_toolchain_and_of_toolkits_are_not_copied(folder, tmp_path, monkeypatch):
    for name in ("library/lib/a.h", "cuda/cuda_runtime.h", "my families/vector"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("CPATH", str(tmp_path / "cuda"))
    finder = OwnHeaders(all_families(folder)["one_stage"], tmp_path / "x", [tmp_path / "library"])
    theirs = b'#include "lib/a.h"\n#include <cuda_runtime.h>\n#include <vector>\n#include "no.h"\n'
    assert finder.redirect(theirs) == theirs
    assert finder.redirect(b'#include "%s/library/lib/a.h"' % tmp_path) == b"#include <lib/a.h>"
    assert not finder.found
