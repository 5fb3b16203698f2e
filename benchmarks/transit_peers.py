"""The usual ways to find a transit: wotan's biweight filter, and then one of three searches."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats

WINDOWS = (0.2, 0.3, 0.5)  # Days.
DURATIONS = [0.03, 0.05, 0.08, 0.12, 0.2]
FINEST = 10 / 1440  # GERBLS is given bins no finer than this.


class Peak(NamedTuple):
    """`scores` each rise with significance. A peer is credited with whichever serves it best."""

    period: float
    scores: tuple[float, ...]


def flatten(time: Floats, flux: Floats, window: float) -> Floats:
    """Detrended, with points over three deviations too bright put back to the mean."""
    import wotan

    flat = wotan.flatten(time, flux, window_length=window, method="biweight")
    return np.where(flat < 1 + 3 * _scatter(flat), flat, 1.0)


def _scatter(flat: Floats) -> float:
    return float(1.4826 * np.nanmedian(abs(flat - 1)))


def _peak(period: Floats, snr: Floats) -> Peak:
    """The highest, by its own height and by how far it stands above the trend of the others."""
    blocks = np.array_split(np.arange(len(snr)), 30)
    middles, medians = [each.mean() for each in blocks], [np.median(snr[each]) for each in blocks]
    excess = snr - np.interp(np.arange(len(snr)), middles, medians)
    best = snr.argmax()
    return Peak(period[best], (snr[best], excess[best] / excess.std()))


def gerbls_spectrum(time: Floats, flat: Floats, searched: tuple[float, float]):
    import gerbls

    data, search = gerbls.pyDataContainer(), gerbls.pyFastBLS()
    data.store(time, flat, np.full(len(time), _scatter(flat)), convert_to_flux=False)
    step = max(float(np.median(np.diff(time[:100]))), FINEST)
    options = {"duration_mode": "constant", "durations": DURATIONS, "downsample": True}
    search.setup(data, *searched, t_samp=step, verbose=False, **options)
    search.run(verbose=False)
    found = gerbls.pyBLSAnalyzer(search)
    return np.array(found.P), np.sqrt(abs(np.array(found.dchi2)))


def by_gerbls(time: Floats, flat: Floats, searched: tuple[float, float]) -> Peak:
    return _peak(*gerbls_spectrum(time, flat, searched))


def by_astropy(time: Floats, flat: Floats, searched: tuple[float, float]) -> Peak:
    from astropy.timeseries import BoxLeastSquares

    step = DURATIONS[1] / 3 / np.ptp(time)
    periods = np.exp(np.arange(*np.log(searched), step))
    found = BoxLeastSquares(time, flat, _scatter(flat)).power(periods, DURATIONS, oversample=5)
    return _peak(periods, np.sqrt(2 * found.power.clip(0)))


def by_tls(time: Floats, flat: Floats, searched: tuple[float, float]) -> Peak:
    from transitleastsquares import transitleastsquares

    limits = {"period_min": searched[0], "period_max": searched[1]}
    quiet = {"use_threads": 1, "show_progress_bar": False, "verbose": False}
    found = transitleastsquares(time, flat, verbose=False).power(**limits, **quiet)
    return Peak(found.period, (np.nan_to_num(found.snr), np.nan_to_num(found.SDE)))


PEERS = {"gerbls": by_gerbls, "astropy": by_astropy, "tls": by_tls}
