"""Output intervals of networks fitted, with no start, to 200 points that a network made."""

import numpy as np

import misspec
from misspec.models import Network, evaluate_text

TRUTHS = (
    ("tanh(2*x1 + 2) - 0.8*tanh(1.5*x1 - 1)", 1, 2),
    ("tanh(3*x1 + 3) - 1.2*tanh(2*x1) + 0.7*tanh(3*x1 - 3.5)", 1, 3),
    ("tanh(x1 + x2) - 0.7*tanh(1.5*x1 - x2 + 0.5) + 0.5*tanh(2*x2 - 1)", 2, 3),
)
GROWN = 100


def rows(replicates):
    rng = np.random.default_rng(0)
    yield "Inputs", "True units", "Coverage (%)", "With two spare units", "True size chosen (%)"
    for truth, inputs, units in TRUTHS:
        names = [f"x{k + 1}" for k in range(inputs)]
        x = {name: rng.uniform(-2, 2, (replicates, 200)) for name in names}
        y = evaluate_text(truth, x) + 0.1 * rng.normal(size=(replicates, 200))
        at = {name: rng.permutation(np.linspace(-1.8, 1.8, 9)) for name in names}
        target, spans = evaluate_text(truth, at), []
        for hidden in (units, units + 2):
            band = misspec.fit_many(Network(hidden), x, y).predict(at)
            covered = 100 * np.mean((band.lower <= target) & (target <= band.upper), axis=0)
            spans.append(f"{covered.min():.1f}-{covered.max():.1f}")
        grown = [misspec.fit(Network(), {n: x[n][k] for n in names}, y[k]) for k in range(GROWN)]
        chosen = np.mean([len(fit.names) == 1 + units * (inputs + 2) for fit in grown])
        yield inputs, units, *spans, f"{100 * chosen:.0f}"
