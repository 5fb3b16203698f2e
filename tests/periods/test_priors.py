import json
import pickle

import numpy as np
import pytest

from misspec import InputError, find_period
from misspec.periods.learn import learn_from_curves
from misspec.periods.priors.prior import load_prior

RANGE = {"period_range": (1, 20)}


def member(rng, n):
    """A made-up class: near 5 days, with a strong third harmonic, redder and calmer in band R."""
    period, t = 5 * np.exp(rng.normal(0, 0.08)), rng.uniform(0, 500, n)
    angle, red = 2 * np.pi * (t / period + rng.random()), np.arange(n) % 2
    shape = np.sin(angle) + 0.5 * np.sin(3 * angle + 1)
    y = rng.normal(15, 1) - 0.8 * red + 0.2 * (1 - 0.4 * red) * shape + rng.normal(0, 0.015, n)
    return period, (t, y, np.full(n, 0.015), np.array(["B", "R"])[red])


def search(curve, **options):
    return find_period(*curve[:3], band=curve[3], **RANGE | options)


@pytest.fixture(scope="module")
def known():
    rng = np.random.default_rng(0)
    return list(zip(*(member(rng, 60) for _ in range(30)), strict=True))


@pytest.fixture(scope="module")
def learned(known):
    return learn_from_curves(known[1], known[0], name="made-up", credit="simulated")


def test_it_learns_the_truth(learned):
    assert (learned.n_stars, learned.band_names) == (30, ("B", "R"))
    assert np.exp(learned.weight @ learned.log_period[:, 0]) == pytest.approx(5, rel=0.05)
    assert np.exp(np.diff(learned.log_ratio[:, 0])) == pytest.approx(0.6, abs=0.03)
    assert np.diff(learned.colour) == pytest.approx(-0.8, abs=0.01)
    sizes = np.hypot(*learned.harmonics[0, 0].T)
    assert sizes[2] / sizes[0] == pytest.approx(0.5, abs=0.06) and sizes[1] < 0.1


def test_it_needs_no_periods(known, learned):
    found = learn_from_curves(known[1], **RANGE)
    assert found.n_stars >= 27
    assert found.colour == pytest.approx(learned.colour, abs=0.01)


def test_a_prior_finds_more_periods(learned):
    rng = np.random.default_rng(1)
    stars = [member(rng, 12) for _ in range(40)]
    without, with_prior = (
        np.mean(
            [abs(search(curve, prior=prior).period / truth - 1) < 0.01 for truth, curve in stars]
        )
        for prior in (None, learned)
    )
    assert with_prior > max(without + 0.25, 0.8)


def test_other_stars_are_not_forced_into_the_class(learned):
    rng = np.random.default_rng(2)
    _, curve = member(rng, 30)
    assert search(curve, prior=learned).class_probability > 0.99
    assert np.isnan(search(curve).class_probability)
    t, _, sigma, band = curve
    other = search((t, 15 + np.sin(t / 2) + rng.normal(0, sigma), sigma, band), prior=learned)
    assert other.period == pytest.approx(4 * np.pi, rel=0.01) and other.class_probability < 0.01
    assert search((t, rng.normal(15, sigma), sigma, band), prior=learned).class_probability < 0.01


def test_unknown_bands_and_fluxes(learned):
    period, (t, y, sigma, band) = member(np.random.default_rng(3), 30)
    flux = 10 ** (-0.4 * y)
    for found in (
        search((t, y, sigma, np.char.add(band, "x")), prior=learned),
        search((t[::2], y[::2], None, None), prior=learned),
        search((t, flux, flux * sigma, band), prior=learned, flux=True),
    ):
        assert found.period == pytest.approx(period, rel=0.01) and found.class_probability > 0.9


def test_a_saved_prior_gives_the_same_result(learned, tmp_path):
    learned.save(tmp_path / "prior.json")
    _, curve = member(np.random.default_rng(4), 12)
    expected = search(curve, prior=learned).scalars()
    for copy in (tmp_path / "prior.json", pickle.loads(pickle.dumps(learned))):
        assert search(curve, prior=copy).scalars() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer misspec"),
        ({"format": "other"}, "format"),
        ({"colour": [1.0]}, "colour has the wrong shape"),
        ({"roughness": [None, None]}, "not finite"),
        ({"weight": [-1, 2]}, "positive"),
    ],
)
def test_damaged_files_are_refused(learned, tmp_path, change, message):
    (tmp_path / "prior").write_text(json.dumps(json.loads(learned.to_json()) | change))
    with pytest.raises(InputError, match=message):
        load_prior(tmp_path / "prior")


def test_a_pickle_is_not_a_prior(learned, tmp_path):
    (tmp_path / "prior").write_bytes(pickle.dumps(learned))
    with pytest.raises(InputError, match="cannot be read as a prior"):
        load_prior(tmp_path / "prior")


def test_bad_training_sets_are_refused(known):
    periods, curves = known
    with pytest.raises(InputError, match="only 3 of 3"):
        learn_from_curves(curves[:3], periods[:3])
    with pytest.raises(InputError, match="shape"):
        learn_from_curves(curves, periods[:3])
    with pytest.raises(InputError, match="positive"):
        learn_from_curves(curves, -np.array(periods))


def test_the_shipped_prior_comes_from_the_training_stars(data):
    import pandas as pd

    stars = pd.read_csv(data / "stripe82" / "stars.csv").query("split == 'train'")
    prior = load_prior("rrlyrae")
    assert prior.n_stars == len(stars) and "Sesar" in prior.credit
    mean = prior.weight @ prior.log_period[:, 0]
    assert mean == pytest.approx(np.log(stars.period).mean(), abs=1e-5)
