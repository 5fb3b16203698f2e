"""Stars whose bands are all taken within minutes."""

import numpy as np
import pytest

from misspec import find_period
from misspec.periods.searches import by_evidence

PERIOD, RANGE = 0.55, (0.2, 1)


def pulsator(seed, between_bands=0.0008):
    """Its cycles differ in size, and its colour has a shape of its own."""
    rng = np.random.default_rng(seed)
    visits = rng.choice(900, 30, replace=False) + rng.normal(0, 0.05, 30)
    band = np.tile(np.arange(5), 30)
    t = visits.repeat(5) + between_bands * band
    turn = 2 * np.pi * t / PERIOD
    light = sum(0.6**k * np.sin(k * turn) for k in range(1, 7))
    light *= 1 + 0.15 * rng.normal(size=30).repeat(5)
    colour = np.cos(turn) + 0.5 * np.cos(2 * turn + 1)
    y = 17 - 0.2 * band + (0.6 - 0.08 * band) * light + 0.02 * (band - 2) * colour
    return t, y + 0.005 * rng.normal(size=150), band


@pytest.mark.parametrize(("seed", "flux"), [(12, False), (27, False), (27, True)])
def test_colours_do_not_make_an_alias_sure(seed, flux):
    t, y, band = pulsator(seed)
    y, sigma = (10 ** (-0.4 * y), 0.0046 * 10 ** (-0.4 * y)) if flux else (y, 0.005)
    found = find_period(t, y, sigma, band=band, flux=flux, period_range=RANGE)
    assert abs(found.period - PERIOD) < min(4 * found.period_err, 1e-4)
    assert found.probability > 0.5 and found.period_range == RANGE
    assert found.candidates[0].period == found.period
    assert sum(each.probability for each in found.candidates) <= 1 + 1e-9
    assert np.std(found.residuals) < 0.2 * np.std(y - y.reshape(-1, 5).mean(axis=0)[band])


def test_visits_that_agree_leave_the_fit_alone(monkeypatch):
    t, y, band = pulsator(0)
    found = find_period(t, y, band=band, period_range=RANGE)
    monkeypatch.setattr(by_evidence, "visit_means", lambda *_: None)
    plain = find_period(t, y, band=band, period_range=RANGE)
    assert (found.period, found.period_err) == (plain.period, plain.period_err)
    assert found.probability > 0.95


def test_bands_that_are_hours_apart_are_not_merged(monkeypatch):
    t, y, band = pulsator(0, between_bands=0.03)
    monkeypatch.delattr(by_evidence, "with_odds_of_visits")
    assert find_period(t, y, band=band, period_range=RANGE).period == pytest.approx(PERIOD, 1e-4)
