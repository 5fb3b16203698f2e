"""The table of Long (2017): periods of RR Lyrae stars from 10 to 40 points in one band."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.grid import Grid
from misspec.periods.searches.least_squares import search_least_squares
from misspec.report.sections import Section
from misspec.runtime.threads import map_threads
from misspec.studies.papers.reproduction import Findings, PaperRun, Picture, concise, tabulate
from misspec.survey.many_periods import find_periods
from misspec.survey.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from misspec.report.drawing import ManyAxes

PERIOD_RANGE = (0.2, 1.0)
HARMONICS = (1, 2, 3)
WEIGHTS = {"1/s^2": "inverse-variance", "equal": "equal", "adapt": "adaptive"}
PRIORS = {"default": None, "RR Lyrae prior": "rrlyrae"}
# For each number of points, a share for each of HARMONICS and, within that, of WEIGHTS.
PUBLISHED = {
    10: (0.09, 0.16, 0.15, 0.13, 0.11, 0.11, 0.03, 0.03, 0.03),
    20: (0.46, 0.58, 0.59, 0.63, 0.68, 0.69, 0.69, 0.77, 0.77),
    30: (0.64, 0.78, 0.79, 0.71, 0.82, 0.83, 0.82, 0.86, 0.85),
    40: (0.75, 0.79, 0.79, 0.80, 0.85, 0.85, 0.87, 0.92, 0.92),
}
_COLUMNS = [f"K={count} {name}" for count, name in product(HARMONICS, WEIGHTS)]
_FILES = {
    "published_subsamples.parquet": ["points", "id", "time", "mag", "magerr"],
    "stars.csv": ["id", "period"],
}
_STEPS_A_PEAK, _TOLERANCE = 10, 0.01


def periods(run: PaperRun) -> Findings:
    rows, stars = _read(run.data)
    rows["curve"] = rows.groupby(["points", "id"]).ngroup()
    found = rows.groupby("curve")[["points", "id"]].first()
    curves = [clean_curve(c["time"], c["mag"], c["magerr"]) for _, c in rows.groupby("curve")]
    with progress_bar("Least squares", "curves", len(curves), 0, run.progress) as advance:

        def search(curve: LightCurve) -> Floats:
            estimates = published_periods(curve)
            advance(1)
            return estimates

        found[_COLUMNS] = map_threads(search, curves, run.workers)
    catalogue = rows[["curve", "time", "mag", "magerr"]].rename(columns={"curve": "id"})
    options: Any = {"period_range": PERIOD_RANGE, "workers": run.workers, "progress": run.progress}
    for name, prior in PRIORS.items():
        found[name] = find_periods(catalogue.assign(band="g"), prior=prior, **options)["period"]
    true = found["id"].map(stars.set_index("id")["period"])
    right = (found[[*_COLUMNS, *PRIORS]].div(true, axis=0) - 1).abs() < _TOLERANCE
    shares, count = right.groupby(found["points"]).mean(), found["id"].nunique()
    sections = [_published_table(shares, count), _our_table(shares, count)]
    return Findings(sections, [Picture(partial(_draw, shares, count))])


def published_periods(curve: LightCurve) -> Floats:
    """The period for each number of harmonics and each weighting, on the paper's grid."""
    low, high = 1 / PERIOD_RANGE[1], 1 / PERIOD_RANGE[0]
    if curve.status(max(HARMONICS), high) != "ok":
        return np.full(len(_COLUMNS), np.nan)
    step = 1 / (_STEPS_A_PEAK * curve.baseline)
    grid = Grid(low, step, int((high - low) / step) + 1)
    searches = (
        search_least_squares(curve, grid, count, weights, refine=False, threads=1)
        for count, weights in product(HARMONICS, WEIGHTS.values())
    )
    return np.array([1 / search.frequency[0] for search in searches])


def _read(data: Path | None) -> list["pd.DataFrame"]:
    import pandas as pd

    wanted = f"a folder that holds {' and '.join(_FILES)}"
    if data is None:
        raise InputError(f"long-periods needs --data DIR, {wanted}")
    folder = data / "stripe82" if (data / "stripe82").is_dir() else data
    tables = []
    for (name, columns), read in zip(_FILES.items(), (pd.read_parquet, pd.read_csv), strict=True):
        if not (folder / name).is_file():
            raise InputError(f"there is no {str(folder / name)!r}: --data must be {wanted}")
        try:
            tables.append(read(folder / name)[columns].astype(float))
        except (KeyError, ValueError) as error:
            raise InputError(f"{name} must be a table of numbers with columns {columns}") from error
    rows, stars = tables
    if rows.empty or not rows["points"].isin(PUBLISHED).all():
        raise InputError(f"the subsamples' points must be among {list(PUBLISHED)}")
    if not stars["id"].is_unique or not rows["id"].isin(stars.dropna()["id"]).all():
        raise InputError("stars.csv must give one period for each id in the subsamples")
    return [rows.astype({"points": int}), stars]


def _published_table(shares: "pd.DataFrame", count: int) -> Section:
    lines = []
    for points, ours in shares[_COLUMNS].iterrows():
        lines.append((str(points), "ours", *(f"{share:.3f}" for share in ours)))
        lines.append(("", "published", *(f"{share:.2f} " for share in PUBLISHED[points])))
    gap = np.abs(shares[_COLUMNS].to_numpy() - [PUBLISHED[points] for points in shares.index]).max()
    facts = [
        f"The share of {count} RR Lyrae stars whose period is found within {_TOLERANCE:.0%}, by "
        "least squares with 1, 2 or 3 harmonics and weights 1/sigma^2 (W), equal (E) or adaptive "
        "(A), on the paper's own subsamples and grid."
    ]
    notes = [f"The largest difference from the published table is {gap:.3f}."]
    headings = ("points", "", *(f"{count} {letter}" for count in HARMONICS for letter in "WEA"))
    return Section("Long, the period table", facts, [], tabulate(headings, lines, 2), notes)


def _our_table(shares: "pd.DataFrame", count: int) -> Section:
    lines = [
        (
            str(points),
            f"{max(PUBLISHED[points]):.2f}",
            *(concise(share, np.sqrt(share * (1 - share) / count)) for share in ours),
        )
        for points, ours in shares[list(PRIORS)].iterrows()
    ]
    facts = [
        "The same curves and range of periods, searched by `find_periods`. The prior was learned "
        "from other stars. The error is that of a share of this many stars."
    ]
    table = tabulate(("points", "best published", *PRIORS), lines)
    return Section("Long, the period table with misspec's searches", facts, table=table)


def _draw(shares: "pd.DataFrame", count: int) -> "ManyAxes":
    from misspec.studies.papers.figures import plot_shares

    published = np.array([PUBLISHED[points] for points in shares.index])
    return plot_shares(shares[_COLUMNS], published, shares[list(PRIORS)], count)
