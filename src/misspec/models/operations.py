"""The operations that a formula may use, each with its derivative."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.models.kepler import eccentric_anomaly

Values = Floats | float


@dataclass(frozen=True)
class Operation:
    """`evaluate` works like a ufunc. A partial maps the terms (result, *arguments) to a term."""

    evaluate: Callable[..., Values]
    partials: tuple[Callable[..., Any], ...]


def _special(name: str, *leading: int) -> Callable[..., Values]:
    def evaluate(value: Values, out: Floats | None = None) -> Values:
        return np.positive(getattr(import_module("scipy.special"), name)(*leading, value), out=out)

    return evaluate


def _test(comparison: np.ufunc) -> Operation:
    def evaluate(left: Values, right: Values, out: Floats | None = None) -> Values:
        return np.multiply(comparison(left, right), 1.0, out=out)

    return Operation(evaluate, (_flat, _flat))


def _where(
    condition: Values, chosen: Values, otherwise: Values, out: Floats | None = None
) -> Values:
    return np.positive(np.where(condition, chosen, otherwise), out=out)


def _faddeeva(part: str) -> Callable[..., Values]:
    def evaluate(u: Values, v: Values, out: Floats | None = None) -> Values:
        return np.positive(getattr(import_module("scipy.special").wofz(u + 1j * v), part), out=out)

    return evaluate


def _faddeeva_slope(u: Any, v: Any) -> tuple[Any, Any]:
    """The real and imaginary parts of w' = 2i/sqrt(pi) - 2 z w, at z = u + iv."""
    real, imaginary = u.call("faddeeva_real", v), u.call("faddeeva_imaginary", v)
    return 2 * (v * imaginary - u * real), _ERF_SLOPE - 2 * (u * imaginary + v * real)


def _flat(*_: object) -> float:
    return 0.0


def _op(evaluate: Callable[..., Values], *partials: Callable[..., Any]) -> Operation:
    return Operation(evaluate, partials)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

# Keys are the ufuncs' own names, which is how a traced callable finds them.
OPERATIONS = {
    "add": _op(np.add, lambda *_: 1.0, lambda *_: 1.0),
    "subtract": _op(np.subtract, lambda *_: 1.0, lambda *_: -1.0),
    "multiply": _op(np.multiply, lambda r, u, v: v, lambda r, u, v: u),
    "divide": _op(np.divide, lambda r, u, v: 1 / v, lambda r, u, v: -(r * (1 / v))),
    "power": _op(np.power, lambda r, u, v: v * u ** (v - 1), lambda r, u, v: r * np.log(u)),
    "negative": _op(np.negative, lambda *_: -1.0),
    "square": _op(np.square, lambda r, u: 2 * u),
    "sqrt": _op(np.sqrt, lambda r, u: 0.5 / r),
    "cbrt": _op(np.cbrt, lambda r, u: r / (3 * u)),
    "exp": _op(np.exp, lambda r, u: r),
    "exp2": _op(np.exp2, lambda r, u: r * math.log(2)),
    "expm1": _op(np.expm1, lambda r, u: np.exp(u)),
    "log": _op(np.log, lambda r, u: 1 / u),
    "log2": _op(np.log2, lambda r, u: 1 / math.log(2) / u),
    "log10": _op(np.log10, lambda r, u: 1 / math.log(10) / u),
    "log1p": _op(np.log1p, lambda r, u: 1 / (1 + u)),
    "sin": _op(np.sin, lambda r, u: np.cos(u)),
    "cos": _op(np.cos, lambda r, u: -np.sin(u)),
    "tan": _op(np.tan, lambda r, u: 1 + r**2),
    "arcsin": _op(np.arcsin, lambda r, u: 1 / np.sqrt(1 - u**2)),
    "arccos": _op(np.arccos, lambda r, u: -1 / np.sqrt(1 - u**2)),
    "arctan": _op(np.arctan, lambda r, u: 1 / (1 + u**2)),
    "arctan2": _op(
        np.arctan2, lambda r, u, v: v / (u**2 + v**2), lambda r, u, v: -u / (u**2 + v**2)
    ),
    "hypot": _op(np.hypot, lambda r, u, v: u / r, lambda r, u, v: v / r),
    "sinh": _op(np.sinh, lambda r, u: np.cosh(u)),
    "cosh": _op(np.cosh, lambda r, u: np.sinh(u)),
    "tanh": _op(np.tanh, lambda r, u: 1 - r**2),
    "arcsinh": _op(np.arcsinh, lambda r, u: 1 / np.sqrt(u**2 + 1)),
    "arccosh": _op(np.arccosh, lambda r, u: 1 / np.sqrt(u**2 - 1)),
    "arctanh": _op(np.arctanh, lambda r, u: 1 / (1 - u**2)),
    "absolute": _op(np.absolute, lambda r, u: np.sign(u)),
    "sign": _op(np.sign, _flat),
    "floor": _op(np.floor, _flat),
    "maximum": _op(np.maximum, lambda r, u, v: u >= v, lambda r, u, v: u < v),
    "minimum": _op(np.minimum, lambda r, u, v: u <= v, lambda r, u, v: u > v),
    "less": _test(np.less),
    "less_equal": _test(np.less_equal),
    "equal": _test(np.equal),
    "where": _op(_where, _flat, lambda r, c, u, v: c.call("equal", 0).call("equal", 0),
                 lambda r, c, u, v: c.call("equal", 0)),
    "erf": _op(_special("erf"), lambda r, u: _ERF_SLOPE * np.exp(-(u**2))),
    "erfc": _op(_special("erfc"), lambda r, u: -_ERF_SLOPE * np.exp(-(u**2))),
    "expit": _op(_special("expit"), lambda r, u: r * (1 - r)),
    "gamma": _op(_special("gamma"), lambda r, u: r * u.call("psi")),
    "gammaln": _op(_special("gammaln"), lambda r, u: u.call("psi")),
    "kepler": _op(eccentric_anomaly, lambda r, m, e: 1 / (1 - e * np.cos(r)),
                  lambda r, m, e: np.sin(r) / (1 - e * np.cos(r))),
    # The two parts of the Faddeeva function, which gives a Voigt profile.
    "faddeeva_real": _op(_faddeeva("real"), lambda r, u, v: _faddeeva_slope(u, v)[0],
                         lambda r, u, v: -_faddeeva_slope(u, v)[1]),
    "faddeeva_imaginary": _op(_faddeeva("imag"), lambda r, u, v: _faddeeva_slope(u, v)[1],
                              lambda r, u, v: _faddeeva_slope(u, v)[0]),
    # These two exist for the derivatives of the gamma function, which stop at the second.
    "psi": _op(_special("psi"), lambda r, u: u.call("trigamma")),
    "trigamma": _op(_special("polygamma", 1), _flat),
}  # fmt: skip
INTERNAL = {"psi", "trigamma", "kepler", "faddeeva_real", "faddeeva_imaginary"}
