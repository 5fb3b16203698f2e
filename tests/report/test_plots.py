from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import misspec
from misspec.report.fit_plots import plot_curve, plot_region, plot_residuals
from misspec.report.period_plots import plot_folded, plot_periodogram

NOISE = np.random.default_rng(0).normal(size=5_000)


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_a_fit_shows_its_data_curve_band_residuals_and_region(decay, points):
    curve, residuals, region = decay.plot()
    data, fitted = curve.lines
    a, tau, c = decay.params
    assert_allclose(data.get_data(), points)
    assert_allclose(fitted.get_ydata(), a * np.exp(-fitted.get_xdata() / tau) + c)
    corners, expected = curve.collections[-1].get_paths()[0].vertices, decay.predict(0.0)
    assert_allclose(np.unique(corners[corners[:, 0] == 0, 1]), [expected.lower, expected.upper])
    assert_allclose(residuals.lines[-1].get_ydata(), decay.residuals / 0.05)
    assert_allclose(region.patches[0].get_xy()[:200], decay.region(level=0.95))
    assert curve.get_xscale() == "linear"


def test_the_axes_given_are_the_axes_returned(decay, star):
    figure, grid = pyplot.subplots(3, 3)
    for plot, axes in zip((plot_curve, plot_residuals, plot_region), grid[0], strict=True):
        assert plot(decay, axes) is axes and axes.has_data()
    assert decay.plot(grid[1, 0]) is grid[1, 0]
    assert all(axes.has_data() for axes in star.plot(grid[2]))
    assert pyplot.get_fignums() == [figure.number]
    with pytest.raises(misspec.InputError, match="axes"):
        decay.plot(grid)


@pytest.mark.parametrize(("control", "scale"), [([], "log"), ([0], "symlog")])
def test_log_spaced_doses_get_a_log_axis_that_keeps_zero(control, scale):
    dose = np.repeat([*control, *np.logspace(-9, -5, 8)], 2)
    axes = plot_curve(
        misspec.fit("top*x/(k + x)", dose, dose / (1e-7 + dose) + NOISE[: len(dose)] / 50)
    )
    assert axes.get_xscale() == scale and axes.get_xlim()[0] < dose[0]
    assert (axes.lines[1].get_xdata() < 1e-8).sum() > 50


def test_several_inputs():
    x = {"u": NOISE[:40], "group": np.arange(40) % 2, "v": NOISE[40:80]}
    y = x["u"] + 2 * x["group"] + NOISE[80:120] / 10
    by_level = misspec.fit("a*u + b*group", x, y)
    axes = plot_curve(by_level)
    assert legend(axes) == ["group = 0", "group = 1"]
    u, values = axes.lines[3].get_data()
    assert_allclose(values, by_level.params[0] * u + by_level.params[1])
    full = misspec.fit("a*u + b*group + c*v", x, y)
    assert_allclose(plot_curve(full).lines[0].get_data(), (full.fitted, y))


@pytest.mark.parametrize("shape", [np.cumsum, lambda x: x[np.arange(30)[::-1] * 14 % 30]])
def test_a_model_tied_to_its_own_rows_is_drawn_through_them(shape, points):
    fit = misspec.fit(lambda x, a, b: a + b * shape(x), *points, start=[1, 1])
    assert_allclose(plot_curve(fit).lines[1].get_data(), (points[0], fit.fitted))


def test_a_crowd_is_rasterized_and_has_no_error_bars():
    axes = plot_curve(misspec.fit("a + b*x", np.arange(5_000), NOISE, 1.0))
    assert axes.lines[0].get_rasterized() and not axes.containers


def test_trouble_is_written_on_the_picture(bounded, batch, star, constant):
    for result, text in [
        (bounded, "AT-BOUND"),
        (batch, "1 TROUBLED, NOT SHOWN"),
        (batch[3], "TOO-FEW-POINTS"),
        (replace(star, flags=("few-cycles",)), "FEW-CYCLES"),
        (constant, "NO PERIOD: CONSTANT"),
    ]:
        assert result.plot()[0].get_title("right") == text


def test_a_batch_gets_histograms(batch):
    assert [sum(bar.get_height() for bar in axes.patches) for axes in batch.plot()] == [7] * 3
    with pytest.raises(misspec.InputError, match=r"fits\[0\]"):
        plot_curve(batch)


def test_fits_that_agree_to_rounding_get_a_histogram(points):
    x, y = points
    fits = misspec.fit_many("a + b*x", x, y * (1 + 2e-16 * np.arange(3))[:, None])
    assert sum(bar.get_height() for bar in fits.plot()[0].patches) == 3


def test_names_are_not_typeset(awkward, star):
    curve, _, region = awkward.plot()
    folded = plot_folded(star)
    for axes in (curve, folded):
        axes.figure.draw_without_rendering()
    assert (region.get_xlabel(), region.get_ylabel()) == ("_a&amp;", "$b^$")
    assert sorted(legend(folded)) == ["<i>$\\r$\\x1b", "_g"]


def test_a_periodogram_keeps_its_peak_and_marks_every_candidate(light_curve):
    found = misspec.find_period(**light_curve | {"period_range": (0.05, 100)})
    axes, (frequency, power) = plot_periodogram(found), found.spectrum()
    (periods, drawn), marks = axes.lines[0].get_data(), axes.lines[1:-1]
    assert len(drawn) < len(power) and drawn.max() == power.max()
    assert periods[drawn.argmax()] == pytest.approx(1 / frequency[power.argmax()], rel=0.01)
    places = sorted(period for mark in marks for period in mark.get_xdata())
    assert places == sorted(candidate.period for candidate in found.candidates)
    assert legend(axes)[:2] == ["best", "daily alias"]


def test_magnitudes_are_upside_down_and_fluxes_are_not(star):
    axes = plot_folded(star)
    assert plot_folded(star, axes, rank=1).yaxis_inverted()
    assert not plot_folded(replace(star, flux=True)).yaxis_inverted()


def test_likely_rivals_are_folded_too(star):
    best, rival, *others = star.candidates
    close = replace(star, candidates=(best, replace(rival, probability=0.3), *others))
    assert len(star.plot()) == 2 and len(close.plot()) == 3


def test_doses_in_two_fold_steps_get_a_log_axis():
    for dose, scale in ((2.0 ** np.arange(5), "log"), (np.arange(1.0, 11), "linear")):
        fit = misspec.fit("a + b*x", dose, dose + NOISE[: len(dose)])
        assert plot_curve(fit).get_xscale() == scale


def test_each_group_gets_its_own_curve():
    table = {"x": np.tile(np.arange(6.0), 2), "drug": ["B"] * 6 + ["_A"] * 6}
    fit = misspec.fit("c + b[drug]*x", table, table["x"] * np.repeat([1, 3], 6) + NOISE[:12] / 10)
    axes = plot_curve(fit)
    assert legend(axes) == ["B", "_A"] and len(axes.collections) == 2
    x, values = axes.lines[3].get_data()
    assert_allclose(values, fit["c"] + fit["b[_A]"] * x)


def test_rows_that_were_set_aside_are_marked(points):
    x, y = points
    axes = plot_curve(misspec.fit("a*exp(-x/tau) + c", x, y + 5 * (x == x[9]), loss="robust"))
    assert "set aside" in legend(axes) and x[9] in axes.lines[-1].get_xdata()
    assert x[9] not in axes.lines[0].get_xdata()
