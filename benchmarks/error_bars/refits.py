"""Whether real refits mend a wrong model on few random inputs: the least coverage (%)."""

import numpy as np
from scipy.special import stdtrit

import misspec
from benchmarks.error_bars.examples import EXAMPLES
from misspec.models import evaluate_text

RESAMPLES = 199


def intervals(example, x, y, rng):
    """Each method's lower and upper ends."""
    fits, (size, n) = misspec.fit_many(example.model, x, y, start=example.start), y.shape
    centre = fits.params

    def refit(rows):
        start = np.nan_to_num(centre).repeat(len(rows), axis=0)
        data = (values[:, rows].reshape(len(start), -1) for values in (x, y))
        options = {"start": start, "restarts": 0, "covariance": "independent"}
        again = misspec.fit_many(example.model, *data, **options)
        return (each.reshape(size, len(rows), -1) for each in (again.params, again.stderr))

    yield np.moveaxis(fits.conf_int(), -1, 0)
    left_out, _ = refit(np.array([np.delete(np.arange(n), row) for row in range(n)]))
    squares = (left_out - centre[:, None]) ** 2
    dof = np.minimum(2 * squares.sum(1) ** 2 / (n * squares.var(1, ddof=1)), fits.dof[:, None])
    margin = stdtrit(dof, 0.975) * np.sqrt(squares.sum(1))
    yield centre - margin, centre + margin
    params, stderr = refit(rng.integers(n, size=(RESAMPLES, n)))
    yield np.nanquantile(params, [0.025, 0.975], axis=1)
    margin = np.nanquantile(np.abs(params - centre[:, None]) / stderr, 0.95, axis=1) * fits.stderr
    yield centre - margin, centre + margin


def rows(replicates):
    rng = np.random.default_rng(0)
    yield "Model", "N", "Default", "Jackknife", "Bootstrap percentile", "Bootstrap-t"
    for name in ("exponential", "neuron"):
        example = EXAMPLES[name]
        grid = np.linspace(*example.limits, 20_001)
        truth = evaluate_text(example.wrong, {"x": grid})
        target = misspec.fit(example.model, grid, truth, start=example.start).params
        for n in (10, 30):
            x, y = example.draw(example.wrong, (replicates // 2, n), rng)
            with np.errstate(all="ignore"):
                ends = list(intervals(example, x, y, rng))
            covered = [np.mean((low < target) & (target < high), 0).min() for low, high in ends]
            yield name, n, *(f"{100 * share:.0f}" for share in covered)
