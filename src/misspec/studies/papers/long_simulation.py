"""The simulation of Long (2017): a line fitted to x^2, with errors of three sizes."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Floats
from misspec.report.sections import Section
from misspec.studies import theory
from misspec.studies.designs import Random
from misspec.studies.oracles import KnownDelta, KnownMisfit
from misspec.studies.papers.reproduction import (
    Findings,
    PaperRun,
    Picture,
    concise,
    statistic,
    tabulate,
    troubles,
)
from misspec.studies.simulated_noise import Noise
from misspec.studies.study_result import Study

if TYPE_CHECKING:
    from misspec.report.drawing import ManyAxes

N, REPLICATES = 100, 20_000
PROBLEM = ("x**2", "intercept + slope*x", Random((0, 1), N))
NOISE = Noise({0.01: 0.05, 0.1: 0.9, 1.0: 0.05}, reported=True, groups=True)
DEPENDENT_NOISE = Noise(lambda x: np.select([x < 0.05, x > 0.95], [0.01, 1.0], 0.1), reported=True)
WEIGHTS = {
    "1/sigma^2": "inverse-variance",
    "equal": "equal",
    "adaptive": "adaptive",
    "grouped": "long-grouped",
    "default": "auto",
}
# The published coverage, from 1,000 replicates, in the order of WEIGHTS.
PUBLISHED = {
    "nu1": (0.536, 0.945, 0.807),
    "nu2": (0.393, 0.960, 0.843, 0.759),
    "oracle": (0.925, 0.945, 0.956),
}
_PUBLISHED_REPLICATES = 1000


def independent_study(run: PaperRun) -> Study:
    oracle = KnownMisfit(*theory.misfit_matrices(*PROBLEM))
    return run.study(
        *PROBLEM,
        NOISE,
        weights=WEIGHTS | {"oracle": KnownDelta(theory.optimal_delta(*PROBLEM))},
        covariance={"nu1": "nu1", "nu2": "nu2", "oracle": oracle, "default": "auto"},
        replicates=REPLICATES,
    )


def simulation(run: PaperRun) -> Findings:
    found, delta = independent_study(run), theory.optimal_delta(*PROBLEM)
    # All but the first two weightings tend to the optimal one.
    rules = dict.fromkeys([*WEIGHTS, "oracle"], delta) | dict(list(WEIGHTS.items())[:2])
    nu = {name: theory.asymptotic_variance(*PROBLEM, NOISE, rule) for name, rule in rules.items()}
    best = theory.best_approximation(*PROBLEM)
    ellipses = {name: (best, nu[name] / N) for name in WEIGHTS}

    weights = {name: rule for name, rule in WEIGHTS.items() if name != "grouped"}
    dependent = run.study(
        *PROBLEM, DEPENDENT_NOISE, weights=weights, covariance="auto", replicates=REPLICATES
    )
    limits = {
        name: (
            theory.weighted_limit(*PROBLEM, DEPENDENT_NOISE, weights[name]),
            theory.asymptotic_variance(*PROBLEM, DEPENDENT_NOISE, weights[name]) / N,
        )
        for name in ("1/sigma^2", "equal")
    }
    sections = [
        _variances(found, nu, best, delta),
        _coverage(found),
        _dependence(dependent, limits),
    ]
    pictures = [
        Picture(partial(_draw, found, list(WEIGHTS), ellipses)),
        Picture(partial(_draw, dependent, list(weights), limits)),
    ]
    return Findings(sections, pictures)


def _variances(found: Study, nu: dict[str, Floats], best: Floats, delta: float) -> Section:
    rows = [
        (name, f"{np.trace(limit):.5f}", statistic(found.rows(name), "joint", "variance", N))
        for name, limit in nu.items()
    ]
    facts = [
        f"A line is fitted to x^2 on {N} uniform inputs in [0, 1], {found.replicates:,} times. "
        "Sigma is 0.01, 0.1 or 1, with probabilities 0.05, 0.9 and 0.05.",
        f"The best approximation is {best[0]:.6f} + {best[1]:.6f} x (published: -1/6 + x), and the "
        f"optimal Delta is {delta:.7f}.",
    ]
    table = tabulate(("weights", "trace of nu(w)", "simulated n trace(cov)"), rows)
    return Section("Long, the variance of each weighting", facts, [], table, troubles(found))


def _coverage(found: Study) -> Section:
    rows = []
    for covariance, published in (PUBLISHED | {"default": ()}).items():
        columns = [*WEIGHTS, "oracle"]
        ours = [statistic(found.rows(name, covariance), "joint", "coverage") for name in columns]
        rows.append((covariance, "ours", *ours))
        if published:
            cells = [concise(p, np.sqrt(p * (1 - p) / _PUBLISHED_REPLICATES)) for p in published]
            rows.append(("", "published", *cells, *[""] * (len(columns) - len(cells))))
    facts = ["How often the 95% region holds the best approximation, for each of the weights."]
    table = tabulate(("covariance", "", *columns), rows, labels=2)
    return Section("Long, the coverage table", facts, table=table)


def _dependence(found: Study, limits: dict[str, tuple[Floats, Floats]]) -> Section:
    lines = []
    for name, _ in found.methods:
        rows = found.rows(name)
        params = rows[rows["kind"] == "parameter"]
        means = map(concise, params["target"] + params["bias"], params["bias_mc"])
        limit = ", ".join(f"{value:.4f}" for value in limits[name][0]) if name in limits else ""
        errors = (statistic(rows, "joint", *how) for how in (("squared_error", N), ("coverage", 1)))
        lines.append((name, limit, ", ".join(means), *errors))
    facts = [
        "Here sigma is 0.01 below x = 0.05, 1 above 0.95, and 0.1 between. Published: weighted "
        "fits no longer tend to the best approximation, and the unweighted fit still does."
    ]
    headings = ("weights", "limit", "mean estimate", "n squared error", "coverage")
    notes = ["The coverage is that of the default region.", *troubles(found)]
    return Section("Long, sigma that depends on x", facts, [], tabulate(headings, lines), notes)


def _draw(found: Study, names: list[str], ellipses: dict[str, tuple[Floats, Floats]]) -> "ManyAxes":
    from misspec.studies.papers.figures import plot_clouds

    clouds = {name: found.estimates(name)[:_PUBLISHED_REPLICATES] for name in names}
    return plot_clouds(clouds, found.quantities.params, ellipses)
