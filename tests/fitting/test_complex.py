import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import misspec
from misspec import InputError
from misspec.models import evaluate_text

W = np.geomspace(0.1, 10, 25)
NOISE = [1, 1j] @ np.random.default_rng(0).normal(size=(2, 25))
CIRCUIT = (
    "R0 + 1/(1/R1 + 2j*pi*hertz*C1)"
    " + 1/(1/(R2 + W/(sqrt(2j*pi*hertz*T)*tanh(sqrt(2j*pi*hertz*T)))) + 2j*pi*hertz*C2)"
)


def debye(x, r, tau):
    return r / (1 + 1j * x * tau)


Z = debye(W, 2, 0.7) + 0.02 * NOISE


@given(
    st.sampled_from(["exp", "log", "sqrt", "abs", "sin", "cos", "tan", "sinh", "cosh", "tanh"]),
    st.sampled_from(["{}**3", "2/{}", "-{}", "{}**0.7", "{}**(u - 1j)", "u - {}*1j"]),
)
def test_complex_arithmetic_is_numpys(function, outer):
    text, values = outer.format(f"{function}(u + 1j*v)"), {"u": NOISE.real, "v": NOISE.imag}
    assert_allclose(evaluate_text(text, values), eval(text, vars(np) | values), rtol=1e-10)


@pytest.mark.parametrize("model", ["r/(1 + 1j*x*tau)", "r/(1 + i*x*tau)", debye])
def test_both_parts_are_fitted_together(model):
    sigma = 0.02 + 0.04j
    fit = misspec.fit(model, W, Z, sigma, weights="inverse-variance", covariance="isj")

    def residuals(params):
        gap = Z - debye(W, *params)
        return np.append(gap.real / 0.02, gap.imag / 0.04)

    peer = least_squares(residuals, [1, 1], xtol=1e-12, ftol=1e-12)
    assert_allclose(fit.params, peer.x, rtol=1e-6)
    assert_allclose(fit.cov, np.linalg.inv(peer.jac.T @ peer.jac) * 2 * peer.cost / 48, rtol=1e-3)
    assert_allclose(fit.residuals, Z - debye(W, *fit.params), atol=1e-12)
    assert_allclose(fit([1, 2]), debye(np.array([1, 2]), *fit.params))
    assert_allclose(fit.x["x"], W)
    band = fit.predict(1.0)
    assert band.lower.imag < band.value.imag < band.upper.imag < 0 < band.lower.real
    legend = fit.plot()[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["real", "imaginary"]


def test_a_stack_of_complex_curves_drops_whole_rows():
    z = np.array([[Z, 2 * Z]] * 3)
    z[1, 1, 4] = complex(1, np.nan)
    fits = misspec.fit_many("r/(1 + 1j*x*tau)", W, z)
    assert fits.fitted.shape == z.shape and fits.n_dropped[1, 1] == fits.n_dropped.sum() == 2
    assert_allclose(fits["r"], [[2, 4]] * 3, rtol=0.02)


def test_a_model_and_its_response_must_both_be_complex():
    with pytest.raises(InputError, match="y is not"):
        misspec.fit("r/(1 + 1j*x*tau)", W, Z.real)
    with pytest.raises(InputError, match="1j"):
        misspec.fit("a + b*x", W, Z)


@pytest.mark.filterwarnings("ignore::misspec.FitWarning")
@pytest.mark.parametrize("time", [1100, 3000, 5000, 1e5])
def test_a_circuit_has_no_limit_only_on_what_the_data_cannot_fix(data, time):
    table = pd.read_csv(data / "lab" / "impedance.csv")
    start = {"R0": 0.0165, "R1": 0.00534, "C1": 0.22, "R2": 0.00915, "C2": 2.78}
    unfixed = {"W": 0.131 * np.sqrt(time / 1100), "T": time}
    fit = misspec.fit(f"real + 1j*imag ~ {CIRCUIT}", table, start=start | unfixed, restarts=0)
    frame = fit.to_frame()
    assert fit.rss == pytest.approx(1.403e-5, rel=1e-3 if time == 1100 else 0.02)
    assert_allclose(frame.loc[list(start), "value"], list(start.values()), rtol=0.01)
    assert (frame.loc[list(start)].eval("(upper - lower)/value") < 2).all()
    assert np.isinf(frame.loc[list(unfixed), "upper"]).all()
    band = fit.predict()
    assert np.abs(band.upper - band.lower).max() < 2 * np.abs(fit.y).max()
