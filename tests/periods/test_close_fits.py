"""The kernels of the evidence against dense algebra, and a kind of signal added from outside."""

import numpy as np
import pytest

import misspec
from misspec.periods.curve import clean_curve
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import fit_every_shape, screen
from misspec.periods.evidence.hypothesis import general_hypothesis
from misspec.periods.evidence.reference import reference_log_evidence

PERIOD = 0.61


def pulsator(seed, n=60, drift=0.0, strays=0):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 300, n))
    y = 16 - sum(0.3 * 0.45**k * np.sin(2 * np.pi * (k + 1) * t / PERIOD) for k in range(5))
    y += drift * np.sin(t / 20) + rng.normal(0, 0.03, n) + (np.arange(n) % 17 < strays)
    return t, y, rng.uniform(0.02, 0.04, n)


@pytest.mark.parametrize(
    ("n", "bands", "drift", "strays"),
    [(20, 1, 0, 0), (60, 3, 0, 1), (60, 2, 0.1, 1), (300, 1, 0.1, 0)],
)
def test_the_kernel_gives_the_reference_evidence(n, bands, drift, strays):
    curve = clean_curve(*pulsator(0, n, drift, strays), np.arange(n) % bands)
    hypothesis = general_hypothesis(curve, False)
    fits = fit_every_shape(hypothesis, 1 / PERIOD, hypothesis.scaled.with_dips)
    assert fits.best.noise.law != WHITE or not drift
    for row in np.argsort(-fits.log_mass)[:3]:
        assert fits[row].log_evidence == pytest.approx(reference_log_evidence(fits[row]), abs=1e-4)


def test_derivatives_match_differences():
    curve = clean_curve(*pulsator(5), np.arange(60) % 2)
    hypothesis = general_hypothesis(curve, False)
    fits = fit_every_shape(hypothesis, 1 / PERIOD, hypothesis.scaled.with_dips)
    time = fits.hypothesis.scaled.curve.time
    for fit in (fits[0], fits[4], fits[9]):
        design = fit.design(time, curve.band)
        for column in set(range(fit.at.size)) - {fit.at.drift}:
            fit.theta[column] += 1e-7
            slope = (fit.design(time, curve.band)[-1] - design[-1]) / 1e-7
            fit.theta[column] -= 1e-7
            np.testing.assert_allclose(slope, design[column], atol=0.01 * abs(slope).max() + 1e-6)


def test_the_screen_finds_a_shapes_phase_and_sign():
    t = pulsator(6, 40)[0]
    shapes = general_hypothesis(clean_curve(t, t), False).population.shapes
    time = t - (t[0] + t[-1]) / 2
    y = -shapes[4, 0, ((1.7 * time + 0.25) % 1 * shapes.shape[2]).astype(int)]
    hypothesis = general_hypothesis(clean_curve(t, y), False)
    found = screen(hypothesis, hypothesis.scaled.bulk, np.array([1.3, 1.7]))
    assert np.unravel_index(found.score.argmax(), found.score.shape) == (1, 4)
    assert found.phase[1, 4] == pytest.approx(0.25, abs=1 / 64)
    assert found.amplitude[1, 4] * hypothesis.scaled.scale[0] == pytest.approx(-1, abs=0.05)


class Heartbeat(misspec.Shape):
    name = "heartbeat"

    def profile(self, phase, first, second):
        offset = (phase - 0.5) / (0.05 + first)
        return offset * np.exp(-(offset**2) / 2)


def test_a_signal_from_outside_reaches_the_summary_and_the_report(tmp_path):
    t, _, sigma = pulsator(7, 80)
    y = 15 + Heartbeat().profile(t / 7.3 % 1, 0, 0) + np.random.default_rng(8).normal(0, sigma)
    found = misspec.find_period(t, y, sigma, shapes=[Heartbeat(first=(0, 0.01))])
    assert found.period == pytest.approx(7.3, rel=1e-3) and found.shape == "heartbeat"
    misspec.write_report(found, tmp_path / "star.html")
    assert "heartbeat" in found.summary()
    assert "heartbeat" in (tmp_path / "star.html").read_text(encoding="utf-8")


class Flat(Heartbeat):
    def profile(self, phase, first, second):
        return 0 * phase


@pytest.mark.parametrize("shapes", [["wave"], [Heartbeat], [Heartbeat(weight=0)], [Flat()]])
def test_bad_shapes_are_refused(shapes):
    with pytest.raises(misspec.InputError):
        misspec.find_period(*pulsator(0), shapes=shapes)
