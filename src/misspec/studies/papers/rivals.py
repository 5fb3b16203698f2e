"""Rivals and Personnaz, "No free lunch with the sandwich": Tables 1 and 2, and Figures 2 to 7."""

from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from misspec.report.sections import Section, TextTable
from misspec.studies.designs import Design, Fixed, Jittered, Random
from misspec.studies.papers.reproduction import (
    Findings,
    PaperRun,
    Picture,
    concise,
    statistic,
    tabulate,
    troubles,
)
from misspec.studies.study_result import Study

if TYPE_CHECKING:
    import pandas as pd

    from misspec.report.drawing import ManyAxes

NEURON = "tanh(a + b*x)"
TRUTHS = {"true": "tanh(x)", "wrong": "tanh(x) + 1.5*exp(-8*x**2)"}
SIGMA, EDGE, JITTER = 0.1, 1.5, 1e-3**0.5
ESTIMATORS = {"ISJ": "isj", "sandwich": "hc0", "default": "auto"}
GRID = np.linspace(-EDGE, EDGE, 61)

# N: the published variance and mean sandwich, and our replicates.
_TABLE_1 = {
    20: (0.90, 1.73, 200_000),
    100: (0.98, 1.94, 100_000),
    1000: (1.00, 1.99, 20_000),
    10_000: (1.00, 2.00, 2000),
}
_CASES = {
    "true, even noise": (TRUTHS["true"], SIGMA),
    "true, uneven noise": (TRUTHS["true"], "0.02 + 0.12*x**2"),
    "wrong model": (TRUTHS["wrong"], SIGMA),
}
_TABLE_2 = {
    "chosen": {"ISJ": ("yes", "no", "no"), "sandwich": ("yes", "yes", "no")},
    "random": {"ISJ": ("yes", "no", "no"), "sandwich": ("yes", "yes", "yes")},
}
_CONSISTENT_WITHIN = 0.15
# Figure: the model, the inputs, N, the paper's replicates, and what it finds.
FIGURES = {
    2: ("wrong", "random", 100, 10_000, "The sandwich is right on average, but far more erratic."),
    3: ("wrong", "jittered", 100, 10_000, "The sandwich is no longer right on average."),
    4: ("wrong", "fixed", 100, 10_000, "The sandwich is far from the true variance."),
    5: ("true", "random", 100, 10_000, "Both are right on average, and ISJ is the steadier."),
    6: ("true", "random", 10, 100_000, "The sandwich is too small, and ISJ is not."),
    7: ("true", "fixed", 10, 100_000, "The sandwich is too small, and ISJ is not."),
}


def design(kind: str, n: int) -> Design:
    setpoints = np.linspace(-EDGE, EDGE, n)
    if kind == "random":
        return Random((-EDGE, EDGE), n)
    return Fixed(setpoints) if kind == "fixed" else Jittered(setpoints, JITTER)


def table_1(run: PaperRun) -> Findings:
    rows = []
    for n, (variance, sandwich, replicates) in _TABLE_1.items():
        x = np.linspace(-(3**0.5), 3**0.5, n)
        found = run.study(1.0, "theta*x", Fixed(x), 1.0, covariance="hc0", replicates=replicates)
        second, fourth = np.mean(x**2), np.mean(x**4)
        # Equations 14 and 13.
        for name, column, published, exact in (
            ("true variance", "variance", variance, 1 / second),
            ("mean sandwich", "estimated_variance", sandwich, 2 / second - fourth / second**3 / n),
        ):
            ours = statistic(found.rows(), "theta", column, n)
            figures = f"{published:.2f}", f"{exact:.4f}", ours, f"{found.replicates:,}"
            rows.append((name, f"{n:,}", *figures))
    headings = ("times N", "N", "published", "exact", "simulated", "replicates")
    facts = [
        "A line through the origin is fitted to a constant, on N fixed inputs. The sandwich tends "
        "to twice the true variance of the slope."
    ]
    table = tabulate(headings, rows[::2] + rows[1::2])
    return Findings([Section("Rivals and Personnaz, Table 1", facts, table=table)])


def table_2(run: PaperRun) -> Findings:
    n, rows, studies = 1000, [], []
    for kind in ("fixed", "jittered", "random"):
        found = [
            run.study(truth, NEURON, design(kind, n), sigma, covariance=ESTIMATORS, replicates=5000)
            for truth, sigma in _CASES.values()
        ]
        published = _TABLE_2["random" if kind == "random" else "chosen"]
        for name in ESTIMATORS:
            verdicts = zip(found, published.get(name, ("",) * len(found)), strict=True)
            cells = [_verdict(each.rows(covariance=name), paper) for each, paper in verdicts]
            rows.append((kind, name, *cells))
        studies += found
    facts = [
        "Is the estimator consistent? Each entry is its mean over the true variance, for the "
        f"parameter of `{NEURON}` where that is furthest from 1, at N = {n:,} with "
        f"{studies[0].replicates:,} replicates. Within {_CONSISTENT_WITHIN:.0%} of 1 counts as "
        "yes. The published verdict is in square brackets."
    ]
    notes = [
        f"The uneven noise has sigma `{_CASES['true, uneven noise'][1]}`.",
        *troubles(*studies),
    ]
    table = tabulate(("inputs", "estimator", *_CASES), rows, labels=5)
    return Findings([Section("Rivals and Personnaz, Table 2", facts, table=table, notes=notes)])


def _verdict(rows: "pd.DataFrame", published: str) -> str:
    rows = rows[rows["kind"] == "parameter"]
    ratios = rows["estimated_variance"] / rows["variance"]
    worst = np.abs(np.log(ratios)).idxmax()
    row, ratio = rows.loc[worst], ratios[worst]
    spread = np.hypot(
        row["variance_mc"] / row["variance"],
        row["estimated_variance_mc"] / row["estimated_variance"],
    )
    ours = "yes" if abs(ratio - 1) < _CONSISTENT_WITHIN else "no"
    return f"{concise(ratio, ratio * spread)} {ours}" + f" [{published}]" * bool(published)


def figure_study(run: PaperRun, number: int) -> Study:
    model, kind, n, replicates, _ = FIGURES[number]
    scenario = TRUTHS[model], NEURON, design(kind, n), SIGMA
    return run.study(*scenario, covariance=ESTIMATORS, at=GRID, replicates=replicates)


def figures(run: PaperRun) -> Findings:
    sections, pictures = [], []
    for number, (model, kind, n, _, finding) in FIGURES.items():
        found = figure_study(run, number)
        title = f"Figure {number}: {model} model, {kind} inputs, N = {n}"
        facts = [
            f"Published: {finding} Variances of the fitted curve times 10,000, from "
            f"{found.replicates:,} replicates."
        ]
        table = _figure_table(found)
        sections.append(
            Section(f"Rivals and Personnaz, {title}", facts, [], table, troubles(found))
        )
        pictures.append(Picture(partial(_draw, found, title)))
    return Findings(sections, pictures)


def _figure_table(found: Study) -> TextTable:
    shown = slice(None, None, len(GRID) // 4)

    def line(label: str, estimator: str, column: str, scale: float) -> list[str]:
        rows = found.rows(covariance=estimator)
        pairs = scale * rows.loc[rows["kind"] == "output", [column, f"{column}_mc"]].to_numpy()
        # The mean of the errors is an upper limit on the error of the mean.
        return [label, *(concise(*pair) for pair in (*pairs[shown], pairs.mean(0)))]

    measures = (
        ("mean", "estimated_variance", 1e4),
        ("sd", "estimated_variance_sd", 1e4),
        ("coverage, %", "coverage", 100),
    )
    lines = [line("true variance", "ISJ", "variance", 1e4)] + [
        line(f"{name} {word}", name, column, scale)
        for (word, column, scale), name in product(measures, ESTIMATORS)
    ]
    return tabulate(("x", *(f"{x:z.3g}" for x in GRID[shown]), "average"), lines)


def _draw(found: Study, title: str) -> "ManyAxes":
    axes = found.plot_outputs()
    axes[0].figure.suptitle(title, fontsize="medium")
    return axes
