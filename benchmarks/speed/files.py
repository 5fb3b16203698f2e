"""Reading tables, and fitting each group of one."""

import json
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy.optimize import curve_fit

from benchmarks.speed.harness import Case
from misspec.cli import main
from misspec.io.curves.column_roles import Selection
from misspec.io.tables.files import Dialect, open_table
from misspec.io.tables.variables import read_variables
from misspec.survey.job import open_catalogue
from misspec.survey.pool import Pool

ROWS, GROUPS = 1_000_000, 2000


def _read(path):
    with open_table(path, Dialect()) as table:
        return read_variables(table, ["t", "y"], [])[0]


def _same_columns(ours, theirs):
    return all(np.allclose(ours[name], theirs[name], equal_nan=True) for name in "ty")


def _read_curves(path):
    with open_catalogue(path, Selection(), Pool(1), False) as catalogue:
        return [source.value for source in catalogue.sources()]


def _pandas_curves(path):
    return [rows["y"].to_numpy() for _, rows in pd.read_parquet(path).groupby("id")]


def _polars_curves(path):
    curves = pl.read_parquet(path).sort("id", maintain_order=True).partition_by("id")
    return [rows["y"].to_numpy() for rows in curves]


def _same_curves(ours, theirs):
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def _fit_by(path, style):
    with redirect_stdout(printed := StringIO()):
        main(["fit", str(path), "y ~ a*exp(-t/tau)", "--by", "id", "--weights", "equal", style])
    return printed.getvalue()


def _loop_by(path):
    def decay(t, a, tau):
        return a * np.exp(-t / tau)

    groups = pd.read_csv(path).groupby("id")
    return [curve_fit(decay, rows["t"], rows["y"], p0=(4, 2))[0] for _, rows in groups]


def _same_fits(printed, theirs):
    if printed.startswith("["):
        ours = [fit["params"] for fit in json.loads(printed)]
    else:
        ours = pd.read_csv(StringIO(printed))["value"].to_numpy().reshape(-1, 2)
    return np.allclose(ours, theirs, rtol=1e-4)


def _table(ids):
    random = np.random.default_rng(0)
    t = random.uniform(0, 10, len(ids))
    y = 5 * np.exp(-t / 3) + random.normal(0, 0.1, len(ids))
    return pd.DataFrame({"id": ids, "t": t.round(5), "y": y.round(4)})


def cases():
    large = _table(np.random.default_rng(1).integers(ROWS // 30, size=ROWS))
    gaps = large.assign(y=large["y"].where(large.index % 1000 > 0))
    with TemporaryDirectory() as name:
        path = Path(name, "table.csv")
        for job, table, dialect, marks in [
            ("CSV", large, {}, {}),
            ("CSV with NA cells", gaps, {}, {"na_rep": "NA"}),
            ("semicolons and decimal commas", large, {"sep": ";", "decimal": ","}, {}),
            ("whitespace", large, {"sep": " "}, {}),
        ]:
            table.to_csv(path, index=False, **dialect, **marks)
            theirs = partial(pd.read_csv, path, usecols=["t", "y"], **dialect)
            yield Case(
                f"read a million rows, {job}", "pandas", partial(_read, path), theirs, _same_columns
            )

        large.to_csv(path, index=False)
        sides = partial(_read, path), partial(pl.read_csv, path, columns=["t", "y"])
        yield Case("read a million rows, CSV", "Polars", *sides, _same_columns)

        large.to_parquet(catalogue := path.with_suffix(".parquet"))
        theirs = partial(pd.read_parquet, catalogue, columns=["t", "y"], use_threads=False)
        sides = partial(_read, catalogue), theirs
        yield Case("read a million rows, Parquet", "pandas", *sides, _same_columns)
        job = "a million shuffled Parquet rows to light curves"
        for peer, theirs in ("pandas groupby", _pandas_curves), ("Polars", _polars_curves):
            sides = partial(_read_curves, catalogue), partial(theirs, catalogue)
            yield Case(job, peer, *sides, _same_curves)

        sizes = np.random.default_rng(2).integers(20, 100, GROUPS)
        _table(np.repeat(np.arange(GROUPS), sizes)).to_csv(path, index=False)
        for style in "--csv", "--json":
            job = f"`misspec fit --by {style}`, {GROUPS:,} groups of 20-100 points"
            sides = partial(_fit_by, path, style), partial(_loop_by, path)
            yield Case(job, "pandas and a `curve_fit` loop", *sides, _same_fits)
