"""Stage: join all rounds into the tables, and write the manifest."""

from dataclasses import asdict

import pandas as pd
import pyarrow.parquet as pq

from tilesweep.deliver.verdicts import add_verdicts, apply_second_looks
from tilesweep.deliver.winners import pick_winners
from tilesweep.families.candidates import default_kernel
from tilesweep.pipeline.rows import read_rows
from tilesweep.pipeline.sweep import SecondLooks, Sweep
from tilesweep.pipeline.workspace import Workspace
from tilesweep.store import tables
from tilesweep.store.files import load
from tilesweep.store.manifest import Work, write_manifest


def aggregate(work: Workspace) -> None:
    sweep = work.sweep()
    looks = load(work.second_looks_file, SecondLooks).looks if sweep.npu else {}
    everything = apply_second_looks(read_rows(work, work.rounds()), looks)
    rows = everything[~everything["reference"]]

    tried = [("kernel", "in", list(rows["kernel"].unique()))]
    kernels = pq.read_table(work.candidates, filters=tried).to_pandas()
    measurements = rows.merge(kernels, on="kernel").join(_problem_columns(sweep), on="problem")
    best = pick_winners(measurements, _baselines_us(everything, sweep))
    best = add_verdicts(best, looks, sweep.problems)
    best["count"] = [sweep.counts[problem] for problem in best["problem"]]

    axes = tables.axes_of(kernels.columns)
    best_table = tables.to_table(best, tables.best_schema(axes))
    tables.write_parquet(
        work.tables / "measurements.parquet",
        tables.to_table(measurements, tables.measurements_schema(axes)),
    )
    tables.write_parquet(work.tables / "best.parquet", best_table)
    tables.write_csv(work.tables / "best.csv", best_table)
    write_manifest(
        work.tables,
        fingerprint=sweep.fingerprint,
        config=sweep.config,
        problems=[asdict(problem) for problem in sweep.problems],
        environment=work.probe().environment,
        not_built=sweep.obstacles,
        work=_work_done(rows, sweep.invocation),
    )


def _problem_columns(sweep: Sweep) -> pd.DataFrame:
    return pd.DataFrame(
        asdict(problem.shape) | {"groups": len(problem.groups)} for problem in sweep.problems
    )


def _baselines_us(rows: pd.DataFrame, sweep: Sweep) -> "pd.Series[float]":
    """Return each problem's time with the best of its families' default tiles."""
    families = sweep.selection.families
    defaults = [
        default_kernel(families[variant.family], variant.kind).name
        for variant in sweep.selection.variants
    ]
    return rows[rows["kernel"].isin(defaults)].groupby("problem")["time_us"].min()


def _work_done(rows: pd.DataFrame, invocation: str) -> Work:
    built = rows.dropna(subset="compiled_by")
    compiled = built.loc[built["compiled_by"] == invocation, "kernel"].nunique()
    measured = int((rows["measured_by"] == invocation).sum())
    return Work(
        compiled=compiled,
        compile_cached=built["kernel"].nunique() - compiled,
        measured=measured,
        measure_cached=int(rows["measured_by"].notna().sum()) - measured,
    )
