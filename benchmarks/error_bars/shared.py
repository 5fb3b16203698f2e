"""Errors that rows share: the least coverage (%), and what the allowance costs without them."""

import numpy as np

from benchmarks.error_bars.measures import DECAY, DOSE, ENZYME, LINE, median_widths

# The curve, the number of levels and of replicates, and whether the error is a 10% dilution.
REPLICATED = {
    "Dose curve, 8 doses in threes, 10% dilution errors": (DOSE, 8, 3, True),
    "Dose curve, 9 doses in fours, the same": (DOSE, 9, 4, True),
    "Dose curve, 24 doses in twos, the same": (DOSE, 24, 2, True),
    "Michaelis-Menten, 7 levels in threes, the same": (ENZYME, 7, 3, True),
    "Dose curve, 8 doses in threes, a shift of one sigma": (DOSE, 8, 3, False),
}
GROUPED = {
    "Six groups of 10, a shift of one sigma": [10] * 6,
    "Six groups of 3 to 20, the same": [3, 5, 8, 10, 14, 20],
}


def replicated(rng, curve, levels, copies, diluted, replicates, shared):
    x = np.geomspace(*curve.limits, levels).repeat(copies)
    errors = shared * rng.normal(size=(replicates, levels)).repeat(copies, 1)
    mean = curve(x * np.exp(0.1 * errors)) if diluted else curve(x) + curve.noise * errors
    return x, mean + curve.noise * rng.normal(size=errors.shape)


def grouped(rng, curve, sizes, replicates, shared):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.uniform(*curve.limits, (replicates, len(labels)))
    errors = shared * rng.normal(size=(replicates, len(sizes)))[:, labels]
    return x, curve(x) + curve.noise * (errors + rng.normal(size=x.shape)), labels


def least(curve, fits):
    return curve.covered(fits.conf_int()).min()


def cost(fits):
    """How many times wider the median interval is than that for independent rows, at most."""
    plain = fits.with_covariance("independent")
    return np.max(median_widths(fits.conf_int()) / median_widths(plain.conf_int()))


def rows(replicates):
    rng = np.random.default_rng(14)
    yield "Case", "`independent`", "Default", '`inputs="fixed"`', "`cluster`", "Width if unshared"
    for name, (curve, *layout) in REPLICATED.items():
        x, y = replicated(rng, curve, *layout, replicates, shared=True)
        options = {"covariance": "independent"}, {}, {"inputs": "fixed"}
        options += ({"covariance": "cluster", "groups": x},)
        covered = [least(curve, curve.fit(x, y, **each)) for each in options]
        width = cost(curve.fit(*replicated(rng, curve, *layout, replicates, shared=False)))
        yield name, *(f"{each:.1f}" for each in covered), f"{width:.2f}"
    for name, sizes in GROUPED.items():
        covered, widths = [], []
        for curve in (LINE, DECAY):
            x, y, labels = grouped(rng, curve, sizes, replicates, shared=True)
            options = {"covariance": "independent"}, {}, {"inputs": "fixed"}
            options += ({"covariance": "cluster"},)
            covered.append([least(curve, curve.fit(x, y, groups=labels, **o)) for o in options])
            x, y, labels = grouped(rng, curve, sizes, replicates, shared=False)
            widths.append(cost(curve.fit(x, y, groups=labels)))
        yield name, *(f"{each:.1f}" for each in np.min(covered, 0)), f"{max(widths):.2f}"
