"""What is shown of a signal and its background."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import misspec
from misspec.report.digits import with_error
from misspec.report.period_plots import plot_background, plot_dip, plot_periodogram

TIME = np.arange(0, 20, 1 / 48)
DRIFT = 1 + 0.004 * np.sin(TIME / 3 + TIME**2 / 90)


@pytest.fixture(scope="module")
def planet():
    dips = 0.008 * (abs(TIME % 3.31 - 1) < 0.06)
    noise = 0.0005 * np.random.default_rng(0).normal(size=len(TIME))
    return misspec.find_period(TIME, DRIFT - dips + noise, flux=True, period_range=(1, 8))


def test_a_summary_describes_the_signal(star, planet):
    text = star.summary()
    assert f"_g {with_error(star.amplitude['_g'], star.amplitude_err['_g'])}" in text
    assert f"maximum light: {with_error(star.epoch, star.epoch_err)}" in text
    assert "Depth" not in text and "R21" not in text  # It is a sinusoid.
    assert f"Depth: {with_error(planet.depth, planet.depth_err)}" in planet.summary()


def test_noise_is_not_dressed_up(star):
    noise = replace(star, false_alarm=0.3)
    text = noise.summary()
    assert text.startswith("No significant period")
    assert not any(word in text for word in ("probability", "is right", "Epoch", "+/-"))
    _, folded, in_time = noise.plot()
    assert "not significant" in folded.get_title("left") and in_time.get_xlabel() == "time"


def test_a_narrow_dip_is_enlarged_and_its_background_drawn(planet, star):
    _, _, dip, in_time = planet.plot()
    offset, value = dip.lines[0].get_data()
    assert abs(offset).max() < 0.5 and value[abs(offset) < 0.04].max() < value[offset > 0.1].min()
    assert_allclose(in_time.lines[1].get_ydata(), DRIFT, atol=0.001)
    with pytest.raises(misspec.FitError, match="no dip"):
        plot_dip(star)


def test_a_background_is_drawn_through_sparse_points_but_not_across_a_season():
    time = np.append(np.arange(12.0), np.arange(30.0, 42))
    found = misspec.find_period(time, time / 10 + np.sin(time))
    assert np.isnan(plot_background(found).lines[1].get_xdata()).sum() == 1


def test_the_level_of_a_periodogram_halves_it(star):
    periods, level = plot_periodogram(star).lines[-1].get_data()
    frequency, power = star.spectrum()
    assert np.mean(power > np.interp(frequency, 1 / periods, level)) == pytest.approx(0.5, abs=0.03)


def test_a_report_scans_once(planet, tmp_path, monkeypatch):
    calls, spectrum = [], misspec.PeriodResult.spectrum
    monkeypatch.setattr(misspec.PeriodResult, "spectrum", lambda r: calls.append(r) or spectrum(r))
    misspec.write_report(planet, tmp_path / "planet.html")
    assert len(calls) == 1 and "Duration" in (tmp_path / "planet.html").read_text()


@pytest.mark.parametrize(("level", "label"), [(15, "magnitude"), (0, "value"), (900, "value")])
def test_only_values_that_look_like_magnitudes_are_drawn_as_such(level, label):
    t = np.random.default_rng(0).uniform(0, 100, 50)
    found = misspec.find_period(t, level + np.sin(t) + 0.1 * np.cos(1e3 * t), period_range=(2, 9))
    axis = found.folded_panel().y
    assert (axis.label, axis.inverted) == (label, label == "magnitude")
    assert ("maximum light" in found.summary()) == (label == "magnitude")


def test_the_background_is_drawn_at_the_level_between_deep_eclipses():
    t = np.arange(0, 27, 0.02)
    y = 12 + 0.5 * (t % 3.1 < 0.3) + np.random.default_rng(0).normal(0, 0.005, len(t))
    _, line = misspec.find_period(t, y, method="transit").background_panel().layers
    assert np.nanmedian(line.y) == pytest.approx(12, abs=0.005)
