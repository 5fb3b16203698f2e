"""python -m benchmarks.starts [PART...]: fits with no start, one at a time and in batches.

A fit succeeds if its sum of squares is as low as that of a fit started at the truth, or as the
certified one. NIST's files are read from the folder that MISSPEC_DATA names.
"""

import argparse
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import misspec
from benchmarks.starts.batches import HELD_OUT_BATCHES, KINDS, TUNING_BATCHES
from benchmarks.starts.formulas import HELD_OUT, MIXED, TUNING
from misspec.models import evaluate_text
from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from tests import nist

_SAME_RSS = 1e-4
_PARTS = ["tuning", "held-out", "mixed", "nist", "tuning-batches", "batches"]


@dataclass(frozen=True)
class Outcome:
    reached: bool
    status: str
    seconds: float


def attempt(model, x, y, least, seed=0, start=None):
    began = time.process_time()
    fits = misspec.fit_many(model, x, y[None], start=start, seed=seed, covariance="isj", threads=1)
    seconds = time.process_time() - began
    reached = fits.rss[0] <= least * (1 + _SAME_RSS) + 1e-24 * (y @ y)
    return Outcome(bool(reached), fits.status[0], seconds)


def as_black_box(text, names):
    model = expression_model(text, ("x",), tuple(names))

    def function(x, *params):
        inputs = Inputs(("x",), np.asarray(x).reshape(1, 1, len(x)))
        return model.evaluate(np.array([params], float), inputs)[0, 0]

    return function


def simulated(formula, options):
    for seed in range(options.first, options.first + options.sets):
        truth, y = formula.simulate(np.random.default_rng(seed))
        best = misspec.fit_many(formula.text, formula.x, y[None], start=truth, restarts=0)
        model, unknown = formula.text, dict.fromkeys(truth, np.nan)
        if options.black_box:
            model = as_black_box(formula.text, list(truth))
        yield attempt(model, formula.x, y, best.rss[0], start=unknown)


def certified(name, options):
    problem = nist.nonlinear(Path(os.environ["MISSPEC_DATA"]), name)
    known = {f"b{k + 1}": value for k, value in enumerate(problem.params)}
    start = misspec.fit_many(problem.model, problem.x, problem.y[None], start=known, restarts=0)
    least = np.sum((problem.y - evaluate_text(problem.model, problem.x | known)) ** 2)
    for seed in range(options.first, options.first + options.seeds):
        yield attempt(problem.model, problem.x, problem.y, min(least, start.rss[0]), seed)


def batched(family, options):
    for kind in KINDS:
        rng = np.random.default_rng(options.first)
        truth, x, y, sigma = family.simulate(kind, options.curves, rng)
        sigma = np.ones(y.shape) if sigma is None else sigma
        plain = {"weights": "inverse-variance", "covariance": "isj", "threads": 1}
        best = misspec.fit_many(family.text, x, y, sigma, start=truth, restarts=0, **plain)
        began = time.process_time()
        fits = misspec.fit_many(family.text, x, y, sigma, **plain)
        seconds = (time.process_time() - began) / len(y)
        for reached, status in zip(
            fits.chi2 <= best.chi2 * (1 + _SAME_RSS), fits.status, strict=True
        ):
            yield Outcome(bool(reached), status, seconds)


def row(name, outcomes):
    silent = sum(not each.reached and each.status == "ok" for each in outcomes)
    seconds = [each.seconds for each in outcomes]
    reached = f"{sum(each.reached for each in outcomes)}/{len(outcomes)}"
    return f"| {name} | {reached} | {silent} | {np.median(seconds):.2g} | {max(seconds):.2g} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=_PARTS)
    parser.add_argument("--sets", type=int, default=10, help="data sets for each formula")
    parser.add_argument("--seeds", type=int, default=20, help="seeds for each NIST problem")
    parser.add_argument("--curves", type=int, default=300, help="curves in each batch")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", default="", help="a part of the names to run")
    parser.add_argument("--black-box", action="store_true", help="hide the formulas' structure")
    options = parser.parse_args()
    parts = {
        "tuning": {formula.name: simulated(formula, options) for formula in TUNING},
        "held-out": {formula.name: simulated(formula, options) for formula in HELD_OUT},
        "mixed": {formula.name: simulated(formula, options) for formula in MIXED},
        "nist": {name: certified(name, options) for name in nist.NONLINEAR},
        "tuning-batches": {each.name: batched(each, options) for each in TUNING_BATCHES},
        "batches": {each.name: batched(each, options) for each in HELD_OUT_BATCHES},
    }
    misspec.fit("a*exp(-x/tau)", [0, 1, 2, 3], [8, 4.1, 2, 1.1])  # Loads the kernels.
    for part in options.parts:
        print(f"\n| {part} | Reached | Missed, ok | Median s | Longest s |\n|---|--:|--:|--:|--:|")
        every = []
        for name, attempts in parts[part].items():
            if options.only in name:
                every += (outcomes := list(attempts))
                print(row(name, outcomes), flush=True)
        if every:
            print(row("All", every))


if __name__ == "__main__":
    main()
