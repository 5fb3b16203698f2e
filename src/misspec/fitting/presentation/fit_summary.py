"""The summary of one fit or a batch: any trouble, the parameters, and what their errors mean."""

from collections import Counter

import numpy as np

from misspec.fitting.intervals.inference import FitInference, Method
from misspec.fitting.presentation.fit_notes import remarks, trouble
from misspec.report.digits import alike, plain, rounded
from misspec.report.phrases import counted
from misspec.report.sections import Alert, Section, TextTable

_FITS_NAMED = 5
_FINEST_SHARE = 1e-8
_WHOLE_MATRIX, _PAIRS_SHOWN = 10, 20


def fit_section(fit: FitInference, method: Method) -> Section:
    if fit.is_batch:
        return _batch_section(fit)
    alerts = [] if fit.status == "ok" else [Alert(str(fit.status), trouble(fit))]
    dof = int(fit.dof)
    facts = [f"{counted(int(fit.n_points), 'point')}, {counted(dof, 'degree')} of freedom"]
    if dof > 0 and np.isfinite(fit.rss):
        facts[0] += f", residual standard deviation {np.sqrt(fit.rss / dof):.3g}"
        if np.isfinite(fit.chi2):
            facts[0] += f", reduced chi-square {fit.chi2 / dof:.3g}"
        if np.isfinite(share := float(fit.r_squared)):
            facts[0] += f", R^2 {rounded(share, max(1 - share, _FINEST_SHARE))}"
    intervals = fit.conf_int(method=method)
    rows = [
        (name, plain(value), "fixed", "", "")
        if name in fit.parameters.fixed
        else (name, *alike([value, error, *ends], error))
        for name, value, error, ends in zip(
            fit.names, fit.params, fit.stderr, intervals, strict=True
        )
    ]
    marked = frozenset(
        np.flatnonzero(~np.isfinite(fit.stderr) | np.isinf(intervals).any(-1)).tolist()
    )
    headings = ("parameter", "estimate", "std. error", "95% lower", "95% upper")
    table = TextTable(headings, "<>>>>", rows, marked)
    notes = [
        f"The data set no {side} limit on {', '.join(fit.names[unlimited])}."
        for side, ends in zip(("lower", "upper"), intervals.T, strict=True)
        if (unlimited := np.isinf(ends) & np.isfinite(fit.stderr)).any()
    ]
    return Section(f"Fit of {_formula(fit)}", facts, alerts, table, notes + remarks(fit))


def correlation_sections(fit: FitInference) -> list[Section]:
    """The lower triangle for a few parameters, and the strongest pairs for many."""
    if fit.is_batch or len(known := np.flatnonzero((fit.stderr > 0) & (fit.stderr < np.inf))) < 2:
        return []
    names, matrix = fit.names[known], fit.correlation[np.ix_(known, known)]
    if len(known) <= _WHOLE_MATRIX:
        rows = [
            [names[j], *(f"{matrix[j, k]:z.3f}" if k < j else "" for k in range(len(known) - 1))]
            for j in range(1, len(known))
        ]
        table = TextTable(("", *names[:-1]), "<" + ">" * (len(known) - 1), rows)
        return [Section("Correlations of the estimates", table=table)]
    first, second = np.triu_indices(len(known), 1)
    strongest = np.argsort(-np.abs(matrix[first, second]))[:_PAIRS_SHOWN]
    pairs = zip(first[strongest], second[strongest], strict=True)
    rows = [[names[j], names[k], f"{matrix[j, k]:z.3f}"] for j, k in pairs]
    table = TextTable(("parameter", "with", "correlation"), "<<>", rows)
    return [Section("The strongest correlations of the estimates", table=table)]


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
