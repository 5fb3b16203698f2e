"""Everyday formulas, with true values and inputs like those that a lab would have."""

# ruff: noqa: C408

from dataclasses import dataclass

import numpy as np
from numpy import geomspace, linspace

from misspec.models import evaluate_text


@dataclass(frozen=True)
class Formula:
    """`noise` is a share of the curve's range. Each data set moves the truth by up to `spread`."""

    name: str
    text: str
    x: np.ndarray
    truth: dict[str, float]
    noise: float = 0.02
    spread: float = 0.2
    # Parameters that move by this much instead, such as the place of a line.
    shifts: dict[str, float] | None = None

    def simulate(self, rng):
        """The true values and a data set."""
        truth = {}
        for name, value in self.truth.items():
            reach = (self.shifts or {}).get(name, self.spread * abs(value))
            truth[name] = value + reach * rng.uniform(-1, 1)
        curve = evaluate_text(self.text, truth | {"x": self.x})
        return truth, curve + self.noise * np.ptp(curve) * rng.normal(size=len(curve))


GAUSSIAN = "a{k}*exp(-(x - m{k})^2/(2*s{k}^2))"


def peaks(count, shape=GAUSSIAN, name="Gaussian", dips=()):
    """Peaks on a line, 2.2 to 4.8 widths apart, so that some are only shoulders."""
    numbers, rng = range(1, count + 1), np.random.default_rng(count)
    truth = {"b0": 2.0, "b1": 0.002}
    for k in numbers:
        height, width = rng.uniform(3, 10), rng.uniform(4, 6)
        height *= -1 if k in dips else 1
        truth |= {f"a{k}": height, f"m{k}": 420 + 17.5 * k, f"s{k}": width}
    text = " + ".join(["b0 + b1*x", *(shape.format(k=k) for k in numbers)])
    x, shifts = linspace(390, 470 + 17.5 * count, 100 + 40 * count), {f"m{k}": 3 for k in numbers}
    return Formula(f"{count} {name} peaks", text, x, truth, 0.01, shifts=shifts)


DOSES = np.repeat(geomspace(1e-9, 1e-4, 11), 3)

# The search was developed on these.
TUNING = [
    Formula("Michaelis-Menten", "V*x/(K + x)", geomspace(0.02, 5, 12), dict(V=210, K=0.3)),
    Formula("Substrate inhibition", "V*x/(K + x*(1 + x/Ki))", geomspace(1, 2000, 16),
            dict(V=12, K=30, Ki=400)),
    Formula("Dose-response", "low + (high - low)/(1 + (ec50/x)^h)", DOSES,
            dict(low=5, high=95, ec50=2e-7, h=1.2)),
    Formula("Five-parameter logistic", "d + (a - d)/(1 + (x/c)^b)^g",
            np.repeat(geomspace(1, 1e4, 10), 2), dict(d=3, a=0.1, c=150, b=1.4, g=0.6), 0.01),
    Formula("Tight binding", "f0 + df*(p + x + K - sqrt((p + x + K)^2 - 4*p*x))/(2*p)",
            linspace(0, 300, 30), dict(f0=100, df=60, p=80, K=8), 0.01),
    Formula("Two decays", "a1*exp(-x/t1) + a2*exp(-x/t2) + c", linspace(0, 50, 150),
            dict(a1=800, t1=1.1, a2=300, t2=9, c=20), 0.005),
    Formula("Three decays", "a1*exp(-k1*x) + a2*exp(-k2*x) + a3*exp(-k3*x)",
            geomspace(0.01, 100, 80), dict(a1=5, k1=8, a2=3, k2=0.7, a3=2, k3=0.04), 0.003),
    Formula("Oral dose", "320*ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))",
            np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24]), dict(ka=1.5, V=32, ke=0.08)),
    Formula("Arrhenius", "A*exp(-E/(8.314*x))", linspace(290, 350, 13), dict(A=2e9, E=6e4), 0.01),
    Formula("Growth on calendar years", "a*exp(b*x)", np.arange(1995.0, 2021),
            dict(a=1e-190, b=0.22), 0.01, 0.05),
    Formula("Gompertz growth", "y0 + A*exp(-exp(mu*exp(1)/A*(lag - x) + 1))", linspace(0, 48, 49),
            dict(y0=0.05, A=1.3, mu=0.15, lag=8)),
    Formula("Melting curve",
            "(an + bn*x + (au + bu*x)*exp(-H/8.314*(1/x - 1/Tm)))/(1 + exp(-H/8.314*(1/x - 1/Tm)))",
            linspace(283, 368, 86), dict(an=-30, bn=0.03, au=-2, bu=-0.01, H=3.5e5, Tm=330), 0.01,
            shifts=dict(Tm=12)),
    Formula("Sine", "a*sin(2*pi*f*x + phase) + c", linspace(0, 8, 120),
            dict(a=5, f=2.3, phase=0, c=1), 0.1, shifts=dict(phase=3)),
    Formula("Damped wave", "a*exp(-x/tau)*cos(w*x + phase) + c", linspace(0, 2e-3, 1000),
            dict(a=2, tau=6e-4, w=1.5e5, phase=0, c=0.3), shifts=dict(phase=3)),
    Formula("Beats", "a1*sin(2*pi*x/p1 + f1) + a2*sin(2*pi*x/p2 + f2) + c", linspace(0, 400, 600),
            dict(a1=2, p1=12.4, f1=0, a2=1, p2=7, f2=0, c=3), 0.05, shifts=dict(f1=3, f2=3)),
    Formula("Narrow dip", "c + b*x - d*exp(-(x - m)^2/(2*s^2))", linspace(0, 3000, 3000),
            dict(c=100, b=1e-4, d=10, m=1500, s=3), 0.1, shifts=dict(m=1400)),
    Formula("Step", "where(x < edge, low, high)", linspace(0, 100, 200),
            dict(edge=50, low=2, high=5), 0.15, shifts=dict(edge=40)),
    Formula("Broken line", "a + b*x + c*max(x - knee, 0)", linspace(0, 20, 60),
            dict(a=1, b=0.2, c=1.5, knee=12)),
    Formula("Fano resonance", "c + a*(q + (x - x0)/g)^2/(1 + ((x - x0)/g)^2)",
            linspace(480, 560, 160), dict(c=1, a=3, q=-2, x0=520, g=3), shifts=dict(x0=15)),
    Formula("Driven oscillator", "F/sqrt((w0^2 - x^2)^2 + (g*x)^2)", linspace(100, 1500, 140),
            dict(F=4e5, w0=700, g=30)),
    Formula("Black body", "A/x^5/(exp(0.014388/(x*T)) - 1)", linspace(3e-7, 2.5e-6, 60),
            dict(A=1e-28, T=4500)),
    Formula("Stretched exponential", "a*exp(-(x/tau)^beta) + c", geomspace(1e-3, 1e3, 60),
            dict(a=1, tau=4, beta=0.6, c=0.1), 0.01),
    Formula("Biphasic dose-response", "c + a*(f/(1 + 10^(e1 - x)) + (1 - f)/(1 + 10^(e2 - x)))",
            linspace(-11, -3, 33), dict(c=5, a=90, f=0.4, e1=-9, e2=-5.5), 0.01,
            shifts=dict(e1=0.5, e2=0.5)),
    Formula("Diode", "Is*(exp(1.602e-19*x/(n*1.381e-23*295)) - 1)", linspace(0.3, 0.7, 21),
            dict(Is=2e-9, n=1.8), 0.003),
    Formula("Fluorescence correlation",
            "1 + (1 + T/(1 - T)*exp(-x/tT))/(N*(1 + x/tD)*sqrt(1 + x/(25*tD)))",
            geomspace(2e-7, 1, 120), dict(T=0.2, tT=3e-6, N=4, tD=3e-4), 0.01),
    Formula("Double slit", "I*cos(k*(x - x0))^2*(sin(q*(x - x0))/(q*(x - x0)))^2 + c",
            linspace(0, 30, 300), dict(I=50, k=2.2, x0=14, q=0.35, c=2)),
    Formula("Decay under a response",
            "a*exp(s^2/(2*t^2) - (x - m)/t)*erfc((s/t - (x - m)/s)/sqrt(2)) + c",
            linspace(0, 25, 500), dict(a=500, s=0.15, t=2.5, m=3, c=10), 0.01),
    Formula("Association and release",
            "R*(1 - exp(-ko*min(x, t0)))*exp(-kd*max(x - t0, 0))", linspace(0, 600, 300),
            dict(R=80, ko=0.02, t0=240, kd=0.004)),
    Formula("Pulse", "c + a*(x > t0)*(x < t0 + d)", linspace(0, 10, 400),
            dict(c=1, a=-0.5, t0=4, d=1), 0.15, shifts=dict(t0=3)),
    Formula("Trend and seasons",
            "a + b*exp((x - 1960)/tau) + s*sin(2*pi*x/P) + c*cos(2*pi*x/P)",
            np.arange(1960, 2000, 1 / 12), dict(a=260, b=55, tau=60, s=2.5, P=1, c=1), 0.01),
    Formula("Critical exponent", "M*max(1 - x/Tc, 0)^beta", linspace(500, 700, 50),
            dict(M=55, Tc=630, beta=0.36), 0.01, shifts=dict(Tc=30)),
    Formula("Chirp", "a*sin(w*x + k*x^2 + phase)", linspace(0, 5, 400),
            dict(a=1, w=12, k=1.5, phase=0), 0.05, shifts=dict(phase=3)),
    Formula("Doublet of one width",
            "c + a*exp(-4*log(2)*((x - m)/w)^2) + b*exp(-4*log(2)*((x - m - d)/w)^2)",
            linspace(5870, 5915, 220), dict(c=1, a=-0.6, m=5890, w=1.5, b=-0.4, d=6),
            shifts=dict(m=8)),
    Formula("Ramsey fringes", "c + a*exp(-(x/T)^2)*cos(2*pi*f*x)*cos(2*pi*d*x)",
            linspace(0, 6e-6, 301), dict(c=0.5, a=0.4, T=3e-6, f=5e6, d=6e5), 0.03),
    Formula("Product of waves", "a*sin(w*x + p)*sin(v*x + q) + c", linspace(0, 10, 300),
            dict(a=2, w=21, p=1, v=3.1, q=0.5, c=1), 0.04, 0.4),
    Formula("Sparse orbit", "a*sin(2*pi*x/P + phase) + c",
            2459000 + np.random.default_rng(0).uniform(0, 1000, 50), dict(a=5, P=3.7, phase=1, c=2),
            0.05),
    peaks(6, name="Gaussian dips and", dips=(2, 5)),
    peaks(3),
    peaks(5),
    peaks(8),
    peaks(10),
    peaks(6, "a{k}/(1 + ((x - m{k})/s{k})^2)", "Lorentzian"),
]  # fmt: skip


def mixed_peaks(count, shape, name):
    """A formula for each of several choices of the peaks that are dips."""
    rng = np.random.default_rng(count)
    for _ in range(3):
        dips = rng.permutation(count)[: rng.integers(1, count)] + 1
        yield peaks(count, shape, f"{name} (dips {sorted(dips.tolist())})", dips)


MIXED = [
    formula
    for count in (4, 6, 8, 10)
    for kind in (("a{k}/(1 + ((x - m{k})/s{k})^2)", "Lorentzian"), (GAUSSIAN, "Gaussian"))
    for formula in mixed_peaks(count, *kind)
]

# These were written after the search was tuned. Only the tailing peaks have since led to a change.
HELD_OUT = [
    Formula("Antoine", "10^(A - B/(C + x))", linspace(5, 100, 20), dict(A=8.07, B=1730, C=233),
            0.003, 0.05),
    Formula("Two pKa values", "(e0 + e1*10^(x - p1) + e2*10^(2*x - p1 - p2))"
            "/(1 + 10^(x - p1) + 10^(2*x - p1 - p2))", linspace(2, 12, 41),
            dict(e0=0.2, e1=0.9, p1=4.5, e2=0.5, p2=9), shifts=dict(p1=1, p2=1)),
    Formula("Sips isotherm", "q*(K*x)^n/(1 + (K*x)^n)", geomspace(1, 800, 14),
            dict(q=140, K=0.02, n=0.8)),
    Formula("Chevron plot", "log(kf*exp(-mf*x) + ku*exp(mu*x))", linspace(0.5, 8, 30),
            dict(kf=400, mf=1.8, ku=2e-4, mu=1.1)),
    Formula("Consecutive reactions", "c + A*(1 + (k1*exp(-k2*x) - k2*exp(-k1*x))/(k2 - k1))",
            linspace(0, 3600, 61), dict(c=0.05, A=0.8, k1=6e-3, k2=1.2e-3), 0.01),
    Formula("Carreau viscosity", "inf + (zero - inf)*(1 + (lam*x)^2)^((n - 1)/2)",
            geomspace(1e-2, 1e4, 37), dict(inf=5, zero=900, lam=2, n=0.45), 0.005),
    Formula("Morse potential", "E0 + D*(1 - exp(-a*(x - r0)))^2", linspace(0.8, 4, 30),
            dict(E0=-100.2, D=0.22, a=1.8, r0=1.2), 0.005, shifts=dict(r0=0.1)),
    Formula("Richards growth", "K/(1 + nu*exp(-r*(x - t0)))^(1/nu)", np.arange(1.0, 121),
            dict(K=8e4, nu=0.5, r=0.12, t0=45)),
    Formula("Thermal performance", "c*x*(x - lo)*sqrt(max(hi - x, 0))", linspace(12, 40, 29),
            dict(c=1e-4, lo=9, hi=37), 0.03, shifts=dict(hi=2)),
    Formula("Photoinhibition", "P*(1 - exp(-alpha*x/P))*exp(-beta*x/P) - R", linspace(0, 2000, 21),
            dict(P=12, alpha=0.08, beta=0.003, R=1)),
    Formula("Circadian rhythm", "m + b*x + a*exp(-d*x)*cos(2*pi*(x - peak)/T)",
            np.arange(0, 144, 0.5), dict(m=900, b=-1.5, a=300, d=0.015, peak=10, T=24), 0.04,
            shifts=dict(peak=10, T=3)),
    Formula("Fermi edge", "c + (a + b*(x - Ef))/(exp((x - Ef)/(8.617e-5*T)) + 1)",
            linspace(16.6, 17.1, 126), dict(c=30, a=1000, b=-400, Ef=16.87, T=80),
            shifts=dict(Ef=0.1)),
    Formula("Microlensing",
            "b + f*(u^2 + ((x - t0)/tE)^2 + 2)"
            "/sqrt((u^2 + ((x - t0)/tE)^2)*(u^2 + ((x - t0)/tE)^2 + 4))",
            linspace(2459000, 2459400, 260), dict(b=40, f=100, u=0.15, t0=2459200, tE=22), 0.01,
            shifts=dict(t0=120)),
    Formula("Supernova", "c + A*exp(-(x - t0)/fall)/(1 + exp(-(x - t0)/rise))",
            linspace(58000, 58150, 50), dict(c=3, A=500, t0=58045, fall=25, rise=3.5),
            shifts=dict(t0=20)),
    Formula("Broken power law", "where(x < xb, A*(x/xb)^p, A*(x/xb)^q)", geomspace(1, 300, 50),
            dict(xb=25, A=4, p=0.7, q=-1.3)),
    Formula("Sphere scattering", "log(c + I*(3*(sin(x*R) - x*R*cos(x*R))/(x*R)^3)^2)",
            linspace(0.005, 0.3, 150), dict(c=0.002, I=100, R=60), 0.01),
    Formula("Gamma line on an edge",
            "c + b*x + h*erfc((x - m)/(sqrt(2)*s)) + a*exp(-(x - m)^2/(2*s^2))",
            linspace(600, 720, 400), dict(c=120, b=-0.1, h=20, m=661.7, s=1.2, a=900), 0.01,
            shifts=dict(m=30)),
    Formula("Etalon", "T/(1 + F*sin(pi*(x - x0)/fsr)^2)", linspace(1550, 1560, 1000),
            dict(T=1, F=80, x0=1550.4, fsr=1.37), shifts=dict(x0=0.4)),
    Formula("Rabi line", "a*R^2/(R^2 + (x - f0)^2)*sin(pi*t*sqrt(R^2 + (x - f0)^2))^2",
            linspace(90, 110, 200), dict(a=0.9, R=1, f0=101, t=0.5), shifts=dict(f0=4)),
    Formula("Struck bell", "c + a*(x > t0)*exp(-(x - t0)/tau)*sin(w*(x - t0))",
            linspace(0, 100, 500), dict(c=3, a=5, t0=37, tau=19, w=1.3)),
    Formula("Tuning curve", "c + a*exp(k*cos(x*pi/180 - m))", np.arange(0, 360, 15.0),
            dict(c=3, a=1, k=2.5, m=3), shifts=dict(m=3)),
    peaks(5, "a{k}/cosh((x - m{k})/s{k})", "secant dips and", dips=(1, 4)),
    peaks(4, "a{k}/cosh((x - m{k})/s{k})^2", "squared-secant"),
    peaks(7, "a{k}*exp(1 - (x - m{k})/s{k} - exp(-(x - m{k})/s{k}))", "tailing"),
    peaks(9, "a{k}*s{k}^2/((x - m{k})^2 + s{k}^2)", "Lorentzian"),
]  # fmt: skip
