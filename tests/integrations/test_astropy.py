import astropy.units as u
import numpy as np
import pytest
from astropy.timeseries import LombScargle
from exact_harmonics import PERIOD, nightly_star

from misspec.integrations.astropy import NORMALIZATIONS

T, Y, SIGMA, _ = nightly_star(50)
FREQUENCY = np.linspace(1.6, 1.9, 60)


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
@pytest.mark.parametrize("nterms", [1, 3])
@pytest.mark.parametrize("dy", [None, 0.1, SIGMA], ids=["no errors", "one error", "errors"])
@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize("center_data", [True, False])
def test_agrees_with_the_exact_method(normalization, nterms, dy, fit_mean, center_data):
    model = LombScargle(T, Y, dy, fit_mean, center_data, nterms, normalization)
    for frequency in FREQUENCY, np.geomspace(0.1, 0.9, 20).reshape(4, 5):
        np.testing.assert_allclose(
            model.power(frequency, method="misspec_chi2"),
            model.power(frequency, method="chi2"),
            rtol=1e-6,
        )


def test_autopower_with_units():
    model = LombScargle(T * u.d, Y * u.mag, SIGMA * u.mag)
    options = {"maximum_frequency": 3 / u.d, "method_kwds": {"threads": 1}}
    frequency, power = model.autopower(method="misspec", **options)
    assert (1 / frequency[power.argmax()]).to_value("d") == pytest.approx(PERIOD, abs=1e-4)


def test_unknown_options_are_refused():
    with pytest.raises(ValueError, match="normalization"):
        LombScargle(T, Y).power(FREQUENCY, normalization="other", method="misspec")
    with pytest.raises(TypeError, match="use_fft"):
        LombScargle(T, Y).power(FREQUENCY, method="misspec", method_kwds={"use_fft": False})
