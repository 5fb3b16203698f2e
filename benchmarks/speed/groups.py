"""Many groups that share a parameter, against SciPy's solver given the sparsity pattern."""

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array

import misspec
from benchmarks.speed.harness import Case

POINTS = 40


def sparse_fit(t, codes, y, start, **options):
    """SciPy's estimates: all amplitudes, all times, then the offset. It gives no errors."""
    groups, rows = codes.max() + 1, np.arange(len(t))

    def residuals(p):
        return p[codes] * np.exp(-t / p[groups + codes]) + p[-1] - y

    columns = np.concatenate([codes, groups + codes, np.full(len(t), 2 * groups)])
    pattern = csr_array((np.ones(len(columns)), (np.tile(rows, 3), columns)))
    first = np.repeat(start, [groups, groups, 1])
    return least_squares(residuals, first, jac_sparsity=pattern, **options).x


def case(groups, target=None, **options):
    rng, start = np.random.default_rng(0), [10.0, 1.5, 0.0]
    codes, t = np.repeat(np.arange(groups), POINTS), rng.uniform(0, 8, groups * POINTS)
    a, tau = rng.uniform(5, 20, groups), rng.uniform(0.7, 3, groups)
    y = a[codes] * np.exp(-t / tau[codes]) + 2 + 0.2 * rng.normal(size=len(t))
    model, x = "a[g]*exp(-t/tau[g]) + c", {"t": t, "g": codes}

    def rss(p):
        return np.sum((p[codes] * np.exp(-t / p[groups + codes]) + p[-1] - y) ** 2)

    return Case(
        f"fit, {groups:,} groups of {POINTS} points, two parameters each and one shared",
        f"least_squares with {' and '.join(['jac_sparsity', *options])}, no errors",
        lambda: misspec.fit(model, x, y, start=start).params,
        lambda: sparse_fit(t, codes, y, start, **options),
        lambda ours, theirs: 0.999 < rss(ours) / rss(theirs) < 1 + 1e-8,
        target,
        agreement="rss no higher, within 0.1%",
    )


def cases():
    yield case(2_000, target=10)
    # SciPy is far faster when it is also told to scale the parameters.
    for groups in (200, 2_000, 20_000):
        yield case(groups, 10 if groups == 2_000 else None, x_scale="jac")
