"""The summary of one fit or a batch: any trouble, the parameters, and what their errors mean."""

from collections import Counter

import numpy as np

from misspec.fitting.intervals.inference import FitInference
from misspec.fitting.presentation.fit_notes import remarks, trouble
from misspec.report.digits import alike, plain
from misspec.report.phrases import counted
from misspec.report.sections import Alert, Section, TextTable

_FITS_NAMED = 5


def fit_section(fit: FitInference) -> Section:
    if fit.is_batch:
        return _batch_section(fit)
    alerts = [] if fit.status == "ok" else [Alert(str(fit.status), trouble(fit))]
    dof = int(fit.dof)
    facts = [f"{counted(int(fit.n_points), 'point')}, {counted(dof, 'degree')} of freedom"]
    if dof > 0 and np.isfinite(fit.rss):
        facts[0] += f", residual standard deviation {np.sqrt(fit.rss / dof):.3g}"
        if np.isfinite(fit.chi2):
            facts[0] += f", reduced chi-square {fit.chi2 / dof:.3g}"
    rows = [
        (name, plain(value), "fixed", "", "")
        if name in fit.parameters.fixed
        else (name, *alike([value, error, *ends], error))
        for name, value, error, ends in zip(
            fit.names, fit.params, fit.stderr, fit.conf_int(), strict=True
        )
    ]
    marked = frozenset(np.flatnonzero(~np.isfinite(fit.stderr)).tolist())
    headings = ("parameter", "estimate", "std. error", "95% lower", "95% upper")
    table = TextTable(headings, "<>>>>", rows, marked)
    return Section(f"Fit of {_formula(fit)}", facts, alerts, table, remarks(fit))


def _formula(fit: FitInference) -> str:
    return f"{fit.response} ~ {fit.model.text}"


def _batch_section(fits: FitInference) -> Section:
    counts, sound = Counter(fits.status), fits.status == "ok"
    alerts = []
    for status, count in counts.most_common():
        if status != "ok":
            first = np.flatnonzero(fits.status == status)[:_FITS_NAMED]
            named = ", ".join(f"[{index}]" for index in first) + ", ..." * (count > _FITS_NAMED)
            alerts.append(Alert(status, f"{counted(count, 'fit')}: {named}"))
    fewest, most = fits.n_points.min(), fits.n_points.max()
    points = f"{fewest:,} to " * int(fewest < most) + counted(int(most), "point")
    facts, table = [f"{points} each; {counts['ok']:,} ok"], None
    if sound.any():
        facts[0] += ", which the table describes"
        quantiles = np.quantile(fits.params[sound], [0.5, 0.025, 0.975], axis=0).T
        errors = np.median(fits.stderr[sound], axis=0)
        rows = [
            (name, *alike([*values, error], error))
            for name, values, error in zip(fits.names, quantiles, errors, strict=True)
        ]
        headings = ("parameter", "median", "2.5% of fits", "97.5% of fits", "median std. error")
        table = TextTable(headings, "<>>>>", rows)
    title = f"{counted(len(fits), 'fit')} of {_formula(fits)}"
    return Section(title, facts, alerts, table, remarks(fits))
