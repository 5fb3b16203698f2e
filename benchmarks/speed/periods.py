"""Periodograms and period searches, at 10 samples a peak unless stated."""

from functools import partial

import light_curve
import nifty_ls
import numpy as np
from astropy.timeseries import LombScargle

import misspec
from benchmarks.speed._curves import BASELINE, PERIOD, nightly_curve
from benchmarks.speed._peak import peak_flops
from benchmarks.speed.harness import Case, Figure, duration, median_seconds

SIZE = 100_000  # From 1 to 5 cycles a day.
SEARCH_SAMPLES = 6.5
SAME_POWER, SAME_PEAK = "98% of powers to 1e-4", "other models: the same peak"


def even_grid(size=SIZE, samples=10):
    return 1 + np.arange(size) / (samples * BASELINE)


def same_power(ours, theirs):
    """The peers lose accuracy near whole cycles a day, so a few frequencies may differ."""
    close = abs(ours - theirs) < 1e-4
    return close.mean() > 0.98 and close[ours.argmax()]


def same_peak(ours, theirs):
    return abs(ours.argmax() - theirs.argmax()) <= 2


def nifty(t, y, sigma, frequency, harmonics):
    limits = {"fmin": frequency[0], "fmax": frequency[-1], "Nf": len(frequency)}
    return lambda: nifty_ls.lombscargle(t, y, sigma, nterms=harmonics, nthreads=1, **limits).power


def against_nifty(points, harmonics, target=None, frequency=None, note=""):
    t, y, sigma, _ = nightly_curve(points)
    frequency = even_grid() if frequency is None else frequency
    return Case(
        f"`periodogram`, K = {harmonics}, {points:,} points{note}",
        "nifty-ls",
        lambda: misspec.periodogram(t, y, sigma, frequency=frequency, harmonics=harmonics),
        nifty(t, y, sigma, frequency, harmonics),
        same_power,
        target,
        agreement=SAME_POWER,
    )


def against_light_curve(points):
    """On the grid that suits light-curve best: from 0, with a power of two of steps."""
    t, y, _, _ = nightly_curve(points)
    frequency = even_grid(2**17 + 1) - 1
    peer = light_curve.Periodogram(freqs=2 * np.pi * frequency, normalization="standard")
    return Case(
        f"`periodogram`, K = 1, {points} points, no errors",
        "light-curve",
        lambda: misspec.periodogram(t, y, frequency=frequency),
        lambda: peer.power(t, y),
        # light-curve's power is a rough one with no floating mean, so only the peaks compare.
        same_peak,
        2,
        agreement=SAME_PEAK,
    )


def in_bands(points):
    t, y, sigma, band = nightly_curve(points, bands=4)
    centred = y - np.array([y[band == name].mean() for name in "griz"]) @ (band == np.c_[[*"griz"]])
    frequency = even_grid()
    return Case(
        f"`periodogram`, K = 3, {points:,} points in 4 bands",
        "nifty-ls, with band means removed",
        lambda: misspec.periodogram(t, y, sigma, frequency=frequency, harmonics=3, band=band),
        nifty(t, centred, sigma, frequency, 3),
        same_peak,
        agreement=SAME_PEAK,
    )


def irregular(points, harmonics):
    t, y, sigma, _ = nightly_curve(points)
    frequency, stride = 1 / np.linspace(0.2, 0.99, SIZE), 100
    peer = LombScargle(t, y, sigma, nterms=harmonics)
    return Case(
        f"`periodogram`, K = {harmonics}, {points:,} points, grid even in period",
        "astropy, timed on 1% of the grid",
        lambda: misspec.periodogram(t, y, sigma, frequency=frequency, harmonics=harmonics),
        lambda: peer.power(frequency[::stride]),
        lambda ours, theirs: same_power(ours[::stride], theirs),
        peer_share=1 / stride,
        agreement=SAME_POWER,
    )


def search(points, target=None, bands=1, period_range=(0.2, 1), **options):
    """The peer scans the same range, as finely as the search's first scan does."""
    t, y, sigma, band = nightly_curve(points, bands=bands)
    note = "".join(f", {name}={value!r}" for name, value in options.items())
    if bands > 1:
        note, options = f" in {bands} bands{note}", {**options, "band": band}
    ours = partial(misspec.find_period, t, y, sigma, period_range=period_range, **options)
    shortest, longest = period_range or ours().period_range
    frequency = np.arange(1 / longest, 1 / shortest, 1 / (SEARCH_SAMPLES * BASELINE))
    return Case(
        f"`find_period`, {points:,} points{note}, "
        + ("default range" if period_range is None else f"{shortest}-{longest} d"),
        f"one K = 3 nifty-ls periodogram, {round(len(frequency), -3):,} frequencies",
        ours,
        nifty(t, y, sigma, frequency, 3),
        lambda found, _: abs(found.period / PERIOD - 1) < 1e-3,
        target,
        agreement="misspec's period is right",
    )


def two_threads(points, harmonics, size):
    t, y, sigma, _ = nightly_curve(points)
    options = {"frequency": even_grid(size), "harmonics": harmonics}
    return Case(
        f"`periodogram`, K = {harmonics}, {points:,} points, {size:,} frequencies, two threads",
        "one thread",
        lambda: misspec.periodogram(t, y, sigma, threads=2, **options),
        lambda: misspec.periodogram(t, y, sigma, threads=1, **options),
        lambda two, one: np.allclose(two, one, rtol=0, atol=1e-9),
        agreement="to 1e-9",
    )


def share_of_peak():
    """Counts only the sums' multiply-adds, two a point for each of 3K sums, over the whole call."""
    peak = {kind: peak_flops(kind) for kind in (32, 64)}
    rates = (f"{flops / 1e9:.0f} GFLOP/s in float{kind}" for kind, flops in peak.items())
    yield Figure("This core's measured peak", ", ".join(rates))
    for points, harmonics, used in (30, 1, 32), (30, 3, 64):
        [seconds] = median_seconds(against_nifty(points, harmonics).ours)
        flops = 12 * harmonics * points * SIZE / seconds
        yield Figure(
            f"`periodogram`, K = {harmonics}, {points} points, in {duration(seconds)}",
            f"{flops / 1e9:.0f} GFLOP/s in the sums alone: {flops / peak[used]:.0%} of the peak in "
            f"float{used}, which that scan uses",
        )


def cases():
    targets = {10: 12, 20: 12, 30: 12, 60: 6, 80: 6, 300: 3, 3000: 3, 30_000: 3, 100_000: 3}
    for harmonics, raised in (1, {20: 20, 70: 10}), (3, {}):
        for points, target in sorted((targets | raised).items()):
            yield against_nifty(points, harmonics, target)
    yield from map(against_light_curve, (20, 60, 100))
    for points in 20, 40:
        yield search(points, 5)
        yield search(points, 2, prior="rrlyrae")
    yield search(40, bands=4)
    for period_range in (0.2, 1), None:
        for points, target in (30, 12), (300, 4), (1200, 2):
            yield search(points, target, period_range=period_range)
    yield search(40, method="least-squares", harmonics=3)
    for points in 30, 1000:
        for harmonics in 1, 3:
            yield against_nifty(points, harmonics, None, even_grid(1000), ", 1,000 frequencies")
            yield against_nifty(points, harmonics, None, even_grid(SIZE, 5), ", 5 samples a peak")
            yield irregular(points, harmonics)
        yield against_nifty(points, 1, None, even_grid(10**7), ", 10 million frequencies")
        yield against_nifty(points, 8)
        yield in_bands(points)
    yield two_threads(30, 3, 10**6)
    yield two_threads(1000, 3, 10**6)
    yield from share_of_peak()
