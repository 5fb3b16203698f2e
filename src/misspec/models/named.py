"""The usual models of the laboratory, with parameters in each field's own terms."""

import math
from dataclasses import dataclass
from typing import Literal

from misspec.errors import unknown_choice
from misspec.models.families import Harmonic, NamedModel, Polynomial, Unknown, check_size
from misspec.models.graph import Operand, Term

_LN2 = math.log(2)
# A Voigt line's full width is a L + sqrt(b L^2 + G^2), to 0.02% (Olivero and Longbothum 1977).
# Here b leaves a pure Lorentzian a trace of Gaussian, so that its derivatives stay finite.
_VOIGT_A = 0.5346
_VOIGT_B = (1 - _VOIGT_A) ** 2 - 1e-6
_MOST_ECCENTRIC = 0.99


def _numbers(count: object, what: str) -> range:
    return range(1, check_size(count, f"the number of {what}") + 1)


def _check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise unknown_choice(option, value, choices)


def _exp(term: Term) -> Term:
    return term.call("exp")


@dataclass(frozen=True)
class Peaks(NamedModel):
    """Peaks or dips, each with its area, centre and full width at half maximum.

    They stand on a polynomial of degree `baseline`, or on nothing if that is None. A Voigt peak
    also has the share of its width that is `lorentzian`. `size` may be "height" in place of area.
    """

    count: int = 1
    shape: Literal["gaussian", "lorentzian", "voigt"] = "gaussian"
    baseline: int | None = 0
    size: Literal["area", "height"] = "area"

    def term(self, x: Term, p: Unknown) -> Operand:
        _check_choice("shape", self.shape, ("gaussian", "lorentzian", "voigt"))
        _check_choice("size", self.size, ("area", "height"))
        total = 0.0 if self.baseline is None else Polynomial(self.baseline).term(x, p)
        for k in _numbers(self.count, "peaks"):
            size, centre, width = p(f"{self.size}{k}"), p(f"centre{k}"), p(f"width{k}")
            share = p(f"lorentzian{k}", 0, 1) if self.shape == "voigt" else width
            top = width if self.size == "area" else self._profile(0 * width, share)
            total = total + size / top * self._profile((x - centre) / width, share)
        return total

    def _profile(self, u: Term, share: Term) -> Term:
        """With an area of 1 and a full width of 1."""
        if self.shape == "gaussian":
            return math.sqrt(4 * _LN2 / math.pi) * _exp(-4 * _LN2 * u**2)
        if self.shape == "lorentzian":
            return (0.5 / math.pi) / (0.25 + u**2)
        sharpness = (4 * _LN2 / ((1 - _VOIGT_A * share) ** 2 - _VOIGT_B * share**2)) ** 0.5
        line = (u * sharpness).call("faddeeva_real", share * sharpness / 2)
        return line * (sharpness / math.sqrt(math.pi))


@dataclass(frozen=True)
class DoseResponse(NamedModel):
    """bottom + (top - bottom)/(1 + (ec50/x)^slope); a falling curve has a negative slope.

    The fifth of the `parameters` is an `asymmetry`, and ec50 is still the half-way dose. With
    `log`, x is the dose's logarithm to base 10, and the parameter is log_ec50.
    """

    parameters: Literal[4, 5] = 4
    log: bool = False

    def term(self, x: Term, p: Unknown) -> Operand:
        _check_choice("parameters", str(self.parameters), ("4", "5"))
        bottom, top = p("bottom"), p("top")
        ratio = 10 ** (p("log_ec50") - x) if self.log else p("ec50") / x
        slope = p("slope")
        if self.parameters == 4:
            return bottom + (top - bottom) / (1 + ratio**slope)
        power = p("asymmetry")
        rising = (1 + (2 ** (1 / power) - 1) * ratio ** abs(slope)) ** -power
        return bottom + (top - bottom) * (0.5 + slope.call("sign") * (rising - 0.5))


@dataclass(frozen=True)
class MichaelisMenten(NamedModel):
    """vmax x/(km + x)."""

    def term(self, x: Term, p: Unknown) -> Operand:
        return p("vmax") * x / (p("km") + x)


@dataclass(frozen=True)
class Binding(NamedModel):
    """bmax x/(kd + x) for each of the `sites`, numbered if there are several.

    `hill` raises x and kd to that power, and `nonspecific` adds a term in proportion to x.
    """

    sites: int = 1
    hill: bool = False
    nonspecific: bool = False

    def term(self, x: Term, p: Unknown) -> Operand:
        total: Operand = 0.0
        for k in _numbers(self.sites, "sites"):
            site = k if self.sites > 1 else ""
            most, kd = p(f"bmax{site}"), p(f"kd{site}")
            total = total + (
                most / (1 + (kd / x) ** p(f"hill{site}")) if self.hill else most * x / (kd + x)
            )
        return total + p("nonspecific") * x if self.nonspecific else total


@dataclass(frozen=True)
class Exponentials(NamedModel):
    """amplitude1 exp(-x/tau1) + ... + offset, with the fastest first."""

    count: int = 1
    offset: bool = True

    def term(self, x: Term, p: Unknown) -> Operand:
        numbers = _numbers(self.count, "exponentials")
        total = sum(p(f"amplitude{k}") * _exp(-x / p(f"tau{k}")) for k in numbers)
        return total + p("offset") if self.offset else total


@dataclass(frozen=True)
class DampedWave(NamedModel):
    """amplitude exp(-x/tau) cos(2 pi frequency x + phase) + offset."""

    offset: bool = True

    def term(self, x: Term, p: Unknown) -> Operand:
        envelope = p("amplitude") * _exp(-x / p("tau"))
        wave = envelope * (2 * math.pi * p("frequency") * x + p("phase")).call("cos")
        return wave + p("offset") if self.offset else wave


@dataclass(frozen=True)
class Growth(NamedModel):
    """A rise to `capacity`, steepest at the time `inflection`, and nearing its end at `rate`.

    Richards' curve has an `asymmetry` too, which is 1 for the logistic and 0 for Gompertz's.
    """

    shape: Literal["logistic", "gompertz", "richards"] = "logistic"
    offset: bool = False

    def term(self, x: Term, p: Unknown) -> Operand:
        _check_choice("shape", self.shape, ("logistic", "gompertz", "richards"))
        capacity, left = p("capacity"), _exp(-p("rate") * (x - p("inflection")))
        if self.shape == "richards":
            curve = capacity * _exp(-(p("asymmetry") * left).call("log1p") / p("asymmetry"))
        else:
            curve = capacity * _exp(-left) if self.shape == "gompertz" else capacity / (1 + left)
        return curve + p("offset") if self.offset else curve


@dataclass(frozen=True)
class PowerLaw(NamedModel):
    """scale x^exponent."""

    offset: bool = False

    def term(self, x: Term, p: Unknown) -> Operand:
        curve = p("scale") * x ** p("exponent")
        return curve + p("offset") if self.offset else curve


@dataclass(frozen=True)
class BrokenLine(NamedModel):
    """A line from `intercept` whose slope1 turns into slope2 at break1, and so on."""

    breaks: int = 1

    def term(self, x: Term, p: Unknown) -> Operand:
        line = p("intercept") + p("slope1") * x
        for k in _numbers(self.breaks, "breaks"):
            beyond = (x - p(f"break{k}")).call("maximum", 0)
            line = line + (p(f"slope{k + 1}") - p(f"slope{k}")) * beyond
        return line


@dataclass(frozen=True)
class Keplerian(NamedModel):
    """A star's radial velocity: offset + amplitude (cos(anomaly + omega) + e cos omega).

    Each of the `planets` has its period, semi-amplitude, eccentricity, the star's argument of
    periastron omega in radians, and a time of `periastron`; they are numbered if there are several.
    """

    planets: int = 1
    offset: bool = True

    def term(self, x: Term, p: Unknown) -> Operand:
        total: Operand = 0.0
        for k in _numbers(self.planets, "planets"):
            own = k if self.planets > 1 else ""
            period, amplitude = p(f"period{own}", 0), p(f"amplitude{own}")
            e, omega = p(f"eccentricity{own}", 0, _MOST_ECCENTRIC), p(f"omega{own}")
            eccentric = (2 * math.pi * (x - p(f"periastron{own}")) / period).call("kepler", e)
            cos, sin, flat = eccentric.call("cos"), eccentric.call("sin"), (1 - e**2) ** 0.5
            swing = flat * omega.call("cos") * cos - omega.call("sin") * sin
            total = total + amplitude * flat * swing / (1 - e * cos)
        return total + p("offset") if self.offset else total


# By name in lower case, as an expression calls them.
NAMED_MODELS: dict[str, type[NamedModel]] = {
    model.__name__.lower(): model
    for model in (
        Binding, BrokenLine, DampedWave, DoseResponse, Exponentials, Growth, Harmonic, Keplerian,
        MichaelisMenten, Peaks, Polynomial, PowerLaw,
    )
}  # fmt: skip
