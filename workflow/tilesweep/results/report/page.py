"""Putting the parts, the styles and the scripts into one file."""

import base64
import functools
import hashlib
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from tilesweep.core.errors import UserError
from tilesweep.core.vendor_gemm import vendor_gemm_of
from tilesweep.core.wording import counted
from tilesweep.results.report import wording
from tilesweep.results.report.accuracy import accuracy
from tilesweep.results.report.entries import ProblemEntry, entries_of
from tilesweep.results.report.facts import facts_of
from tilesweep.results.report.failures import failures_of
from tilesweep.results.report.heat import heat_maps
from tilesweep.results.report.notes import notes_of, warnings_of
from tilesweep.results.report.roofline import roofline
from tilesweep.results.report.totals import ALTERNATIVES, totals_of
from tilesweep.results.report.trials import read_trials
from tilesweep.results.summary import WHAT_TIMES_ARE
from tilesweep.store.files import write_bytes
from tilesweep.store.manifest import MANIFEST, read_manifest
from tilesweep.store.results import read_table

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("plot", "roofline", "accuracy", "heat", "fastest", "winners", "main")


def write_report(folder: Path, out: Path) -> None:
    """Write the report of the sweep in `folder`. The same tables and manifest give equal bytes."""
    page = _templates().get_template("page.html.j2").render(_contents(folder))
    # A file's name need not be valid Unicode.
    write_bytes(out, page.encode(errors="replace"))


def _contents(folder: Path) -> dict[str, Any]:
    manifest, best = read_manifest(folder), read_table(folder, "best.parquet")
    if best.empty or len(best) != len(manifest.problems):
        raise UserError(f"{folder}: {MANIFEST} and best.parquet don't list the same problems.")
    entries = entries_of(best, manifest)
    trials = read_trials(folder, best, has_ranges=bool(manifest.ranges))
    trials = trials[trials["problem"] >= 0]
    return {
        "manifest": manifest,
        "entries": entries,
        "by_index": {each.index: each for each in entries},
        "alternatives": [
            name for name in ALTERNATIVES if any(name in each.alternatives for each in entries)
        ],
        "vendor": vendor_gemm_of(best["device"]),
        "baseline": "program as written" if manifest.program else "default tile",
        "totals": totals_of(entries),
        "statuses": trials["status"].value_counts().to_dict(),
        "failures": failures_of(trials),
        "warnings": list(warnings_of(entries, manifest)),
        "notes": list(notes_of(best, trials, manifest)),
        "facts": facts_of(manifest),
        "charts": {
            "problems": _for_scripts(entries),
            "roofline": roofline(entries, manifest),
            "heat": heat_maps(trials, entries),
            "accuracy": accuracy(trials),
        },
    }


def _for_scripts(entries: Sequence[ProblemEntry]) -> list[dict[str, Any]]:
    return [
        {
            "name": each.name,
            "source": each.source,
            "kernel": each.kernel if each.time_us else None,
            "axes": each.axes,
        }
        for each in sorted(entries, key=lambda each: each.index)
    ]


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    for name in ("figure", "duration", "ratio", "percent", "shortened"):
        templates.filters[name] = getattr(wording, name)
    templates.filters["counted"] = counted
    scripts = [_plotly(), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)]
    templates.globals |= {"scripts": scripts, "policy": _policy(scripts)}
    templates.globals |= {"style": _asset("report.css")}
    templates.globals |= {"WHAT_TIMES_ARE": WHAT_TIMES_ARE}
    return templates


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _plotly() -> str:
    """Return plotly.min.js, without importing plotly, which would cost more than all the rest."""
    package = importlib.metadata.distribution("plotly").locate_file("plotly")
    return Path(str(package), "package_data", "plotly.min.js").read_text(encoding="utf-8")


def _policy(scripts: Sequence[str]) -> str:
    """Return a Content-Security-Policy: only these scripts, inline styles, and no fetching."""
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
