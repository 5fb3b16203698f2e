"""Batches whose curves differ widely from each other, on shared inputs and on their own."""

# ruff: noqa: C408

from dataclasses import dataclass

import numpy as np
from numpy import geomspace, linspace

from misspec.models import evaluate_text

KINDS = ("quiet", "noisy", "misfit", "weighted", "ragged")


@dataclass(frozen=True)
class Family:
    """Each truth is drawn between two ends: evenly, or by its logarithm if they have one sign."""

    name: str
    text: str
    x: np.ndarray
    ends: dict[str, tuple[float, float]]

    def simulate(self, kind, size, rng):
        """The true values, and x, y and sigma."""
        truth = {}
        for name, (low, high) in self.ends.items():
            share = rng.uniform(size=size)
            truth[name] = (
                low * (high / low) ** share if low * high > 0 else low + (high - low) * share
            )
        x, rows = self.x, len(self.x)
        if kind == "ragged":
            x = np.interp(rng.uniform(0, rows - 1, (size, rows)), np.arange(rows), x)
        curves = np.array([
            evaluate_text(self.text, {name: own[k] for name, own in truth.items()} | {"x": row})
            for k, row in enumerate(np.broadcast_to(x, (size, rows)))
        ])  # fmt: skip
        height = np.ptp(curves, axis=-1, keepdims=True)
        sigma = height * (0.12 if kind == "noisy" else 0.025) * np.ones(rows)
        if kind == "weighted":
            sigma *= np.exp(0.5 * rng.normal(size=sigma.shape))
        y = curves + sigma * rng.normal(size=sigma.shape)
        if kind == "misfit":
            turns = linspace(0, 1, rows) * rng.uniform(1, 4, (size, 1)) + rng.uniform(
                size=(size, 1)
            )
            y += 0.06 * height * np.sin(2 * np.pi * turns)
        if kind == "ragged":
            y[np.arange(rows) >= rng.integers(rows // 2, rows + 1, (size, 1))] = np.nan
        return truth, x, y, sigma if kind == "weighted" else None


# The rules for believing a fit were chosen on these.
TUNING_BATCHES = [
    Family("Decay", "a*exp(-x/tau) + c", linspace(0, 10, 60),
           dict(a=(1, 1e3), tau=(0.3, 8), c=(-50, 50))),
    Family("Growth or decay", "a*exp(b*x)", linspace(0, 5, 40), dict(a=(0.1, 10), b=(-2, 1))),
    Family("Michaelis-Menten", "V*x/(K + x)", geomspace(0.02, 5, 16),
           dict(V=(1, 300), K=(0.05, 3))),
    Family("Logistic", "L/(1 + exp(-k*(x - m)))", linspace(0, 20, 60),
           dict(L=(1, 100), k=(0.4, 3), m=(4, 16))),
    Family("Dose-response", "low + (high - low)/(1 + (ec50/x)^h)",
           np.repeat(geomspace(1e-9, 1e-4, 11), 3),
           dict(low=(-10, 20), high=(60, 120), ec50=(1e-8, 1e-5), h=(0.6, 2.5))),
    Family("Gaussian", "c + a*exp(-(x - m)^2/(2*s^2))", linspace(400, 500, 100),
           dict(c=(-5, 5), a=(-10, 10), m=(410, 490), s=(1.5, 20))),
    Family("Lorentzian on a slope", "c + b*x + a/(1 + ((x - m)/s)^2)", linspace(0, 10, 100),
           dict(c=(-5, 5), b=(-0.3, 0.3), a=(2, 10), m=(1, 9), s=(0.15, 2))),
    Family("Gompertz", "c + a*exp(-exp(k*(m - x)))", linspace(0, 40, 50),
           dict(c=(-1, 1), a=(1, 5), k=(0.15, 0.8), m=(8, 28))),
    Family("Falling Gompertz", "c + a*exp(-exp(k*(m - x)))", linspace(0, 40, 50),
           dict(c=(-1, 1), a=(1, 5), k=(-0.15, -0.8), m=(12, 32))),
    Family("Two decays", "a*exp(-x/t1) + b*exp(-x/t2)", linspace(0, 50, 120),
           dict(a=(2, 10), t1=(0.7, 3), b=(2, 10), t2=(8, 40))),
    Family("Stretched exponential", "a*exp(-(x/tau)^beta) + c", geomspace(1e-3, 1e3, 60),
           dict(a=(1, 5), tau=(0.05, 50), beta=(0.4, 1.5), c=(-1, 1))),
    Family("Peak on a decay", "a/(1 + ((x - m)/s)^2) + b*exp(-x/t)", linspace(0, 100, 120),
           dict(a=(3, 20), m=(15, 85), s=(1.5, 8), b=(5, 20), t=(15, 80))),
    Family("Two peaks", "a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2) + c", linspace(0, 100, 120),
           dict(a=(3, 10), m=(20, 45), s=(3, 9), b=(3, 10), n=(55, 80), t=(3, 9), c=(-1, 1))),
    Family("Damped wave", "a*exp(-x/tau)*cos(w*x + p)", linspace(0, 10, 100),
           dict(a=(1, 5), tau=(2, 10), w=(2, 8), p=(-3, 3))),
    Family("Five-parameter logistic", "d + (a - d)/(1 + (x/c)^b)^g",
           np.repeat(geomspace(1, 1e4, 12), 2),
           dict(d=(2, 4), a=(0.05, 0.3), c=(20, 500), b=(1, 2.5), g=(0.4, 2))),
    Family("Power law", "a*x^b + c", geomspace(1, 100, 30), dict(a=(1, 9), b=(-2, 2), c=(-3, 3))),
    Family("Edge", "c + a*tanh((x - m)/w)", linspace(-5, 5, 70),
           dict(c=(-9, 9), a=(-5, 5), m=(-3, 3), w=(0.2, 2))),
    Family("Hill", "V*x^n/(K^n + x^n)", linspace(0.1, 20, 40),
           dict(V=(1, 50), n=(0.8, 4), K=(1, 10))),
    Family("Oral dose", "A*(exp(-ke*x) - exp(-ka*x))", geomspace(0.2, 36, 18),
           dict(A=(5, 50), ke=(0.04, 0.2), ka=(0.7, 3))),
    Family("Log-normal", "a*exp(-log(x/m)^2/(2*s^2))", linspace(0.5, 50, 80),
           dict(a=(1, 100), m=(3, 30), s=(0.1, 0.8))),
    Family("Tailing peak", "c + a*exp(1 - (x - m)/s - exp(-(x - m)/s))", linspace(0, 30, 90),
           dict(c=(-1, 1), a=(1, 20), m=(5, 22), s=(0.5, 3))),
    Family("Resonance", "F/sqrt((w0^2 - x^2)^2 + (g*x)^2)", linspace(100, 1500, 100),
           dict(F=(1e5, 1e6), w0=(300, 1200), g=(30, 300))),
    Family("Arrhenius", "A*exp(-E/(8.314*x))", linspace(290, 350, 20),
           dict(A=(1e6, 1e10), E=(3e4, 8e4))),
    Family("Gamma variate", "a*x^n*exp(-x/b)", linspace(0.2, 30, 60),
           dict(a=(1, 10), n=(1, 4), b=(1, 4))),
    Family("Sine", "c + a*sin(2*pi*f*x + p)", linspace(0, 8, 80),
           dict(c=(-2, 2), a=(1, 5), f=(0.3, 1.5), p=(-3, 3))),
    Family("Fano", "c + a*(q + (x - x0)/g)^2/(1 + ((x - x0)/g)^2)", linspace(480, 560, 120),
           dict(c=(-1, 1), a=(1, 5), q=(-3, 3), x0=(495, 545), g=(1.5, 8))),
]  # fmt: skip

# These were written afterwards. Only the skewed peak has since led to a change.
HELD_OUT_BATCHES = [
    Family("Weibull growth", "a*(1 - exp(-(x/t)^k))", linspace(0.5, 40, 50),
           dict(a=(1, 90), t=(5, 25), k=(0.8, 4))),
    Family("Arctangent edge", "c + b*x + a*arctan((x - m)/w)", linspace(7080, 7160, 90),
           dict(c=(-1, 1), b=(-0.003, 0.003), a=(-2, 2), m=(7100, 7140), w=(0.8, 6))),
    Family("Substrate inhibition", "V*x/(K + x*(1 + x/Ki))", geomspace(1, 2000, 24),
           dict(V=(1, 50), K=(8, 60), Ki=(150, 900))),
    Family("Inversion recovery", "abs(a*(1 - 2*exp(-x/t)))", geomspace(10, 5000, 20),
           dict(a=(10, 900), t=(100, 1500))),
    Family("Dispersion line", "c + a*(x - m)/(w^2 + (x - m)^2)", linspace(-20, 20, 100),
           dict(c=(-1, 1), a=(-9, 9), m=(-14, 14), w=(0.6, 5))),
    Family("Pulse", "c + A*exp(-(x - t0)/fall)/(1 + exp(-(x - t0)/rise))", linspace(0, 150, 80),
           dict(c=(-5, 5), A=(50, 900), t0=(25, 80), fall=(12, 40), rise=(2, 6))),
    Family("Skewed peak", "a*exp(-(x - m)^2/(2*s^2))*(1 + tanh((x - m)/s))", linspace(0, 50, 100),
           dict(a=(1, 30), m=(10, 40), s=(1.5, 7))),
    Family("Planck", "A/x^5/(exp(14388/(x*T)) - 1)", linspace(0.3, 2.5, 50),
           dict(A=(1, 100), T=(2500, 8000))),
    Family("Cooling", "room + (first - room)*exp(-k*x)", linspace(0, 3600, 40),
           dict(room=(15, 25), first=(50, 95), k=(3e-4, 4e-3))),
    Family("Rabi flops", "c + a*exp(-x/T)*sin(pi*f*x)^2", linspace(0, 5e-6, 100),
           dict(c=(0.01, 0.1), a=(0.5, 0.9), T=(3e-6, 2e-5), f=(4e5, 1.5e6))),
]  # fmt: skip
