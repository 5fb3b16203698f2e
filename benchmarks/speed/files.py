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
from scipy.stats import linregress

from benchmarks.speed.harness import Case
from misspec.cli import main
from misspec.survey.job import open_catalogue
from misspec.survey.partition import make_selection
from misspec.survey.pool import Pool

ROWS, GROUPS = 1_000_000, 2000


def _command(*arguments):
    with redirect_stdout(printed := StringIO()):
        main(list(map(str, arguments)))
    return printed.getvalue()


def _line(job, peer, path, read):
    """Reading has no public function of its own, so both sides also fit a straight line."""

    def theirs():
        table = read()
        t, y = table["t"].to_numpy(), table["y"].to_numpy()
        known = ~np.isnan(y)
        line = linregress(t, y) if known.all() else linregress(t[known], y[known])
        return line.intercept, line.slope

    return Case(
        f"`misspec fit` of a line, a million rows, {job}",
        f"{peer} and `linregress`",
        partial(_command, "fit", path, "y ~ a + b*t", "--covariance", "isj", "--json"),
        theirs,
        lambda printed, line: np.allclose(json.loads(printed)["params"], line, rtol=1e-9, atol=0),
        agreement="to 1e-9",
    )


def _read_curves(path):
    with open_catalogue(path, make_selection(), Pool(1), False) as catalogue:
        return [(source.time, source.value) for source in catalogue.sources()]


def _pandas_curves(path):
    table = pd.read_parquet(path, use_threads=False)
    t, y = table["t"].to_numpy(), table["y"].to_numpy()
    return [(t[rows], y[rows]) for rows in table.groupby("id").indices.values()]


def _polars_curves(path):
    table = pl.read_parquet(path).sort("id", maintain_order=True)
    starts = np.flatnonzero(np.diff(table["id"].to_numpy())) + 1
    return list(zip(*(np.split(table[name].to_numpy(), starts) for name in "ty"), strict=True))


def _same_curves(ours, theirs):
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def _fit_by(path, style):
    return _command("fit", path, "y ~ a*exp(-t/tau)", "--by", "id", "--weights", "equal", style)


def _loop_by(path):
    def decay(t, a, tau):
        return a * np.exp(-t / tau)

    table = pd.read_csv(path)
    t, y = table["t"].to_numpy(), table["y"].to_numpy()
    groups = table.groupby("id").indices.values()
    return [curve_fit(decay, t[rows], y[rows], p0=(4, 2))[0] for rows in groups]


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
            yield _line(job, "pandas", path, theirs)

        large.to_csv(path, index=False)
        yield _line("CSV", "Polars", path, partial(pl.read_csv, path, columns=["t", "y"]))

        large.to_parquet(catalogue := path.with_suffix(".parquet"))
        theirs = partial(pd.read_parquet, catalogue, columns=["t", "y"], use_threads=False)
        yield _line("Parquet", "pandas", catalogue, theirs)
        job = "a million shuffled Parquet rows to light curves (an internal step)"
        for peer, theirs in ("pandas groupby", _pandas_curves), ("Polars", _polars_curves):
            sides = partial(_read_curves, catalogue), partial(theirs, catalogue)
            yield Case(job, peer, *sides, _same_curves, agreement="equal")

        sizes = np.random.default_rng(2).integers(20, 100, GROUPS)
        _table(np.repeat(np.arange(GROUPS), sizes)).to_csv(path, index=False)
        for style in "--csv", "--json":
            job = f"`misspec fit --by {style}`, {GROUPS:,} groups of 20-100 points"
            sides = partial(_fit_by, path, style), partial(_loop_by, path)
            yield Case(
                job, "pandas, and `curve_fit` on arrays", *sides, _same_fits, 8, agreement="to 1e-4"
            )
