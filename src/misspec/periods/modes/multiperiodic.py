"""A sum of periodic signals, fitted under a background by generalised least squares.

Each *mode* has a frequency of its own. Each *term* is a sinusoid whose frequency is a sum of
multiples of those: a fundamental, a harmonic or a combination. A mode may also have a *profile*,
one cycle of any shape. Each band sees all of this with its own offset and gain.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.kalman import Whitener
from misspec.periods.evidence.scaled_curve import OrderedPoints
from misspec.periods.settings import BUDGET, PRIORS
from misspec.periods.signals.waves import phasors


class CycleProfile(NamedTuple):
    cycle: Floats  # At even phases from 0, which is that of time 0.
    shift: float = 0.0
    gain: float = 1.0

    def at(self, turns: Floats) -> tuple[Floats, Floats]:
        """The cycle at these phases, before its gain, and its slope."""
        size = len(self.cycle)
        position = (turns + self.shift) % 1 * size
        index = position.astype(np.int64) % size
        rise = (np.roll(self.cycle, -1) - self.cycle)[index]
        return self.cycle[index] + position % 1 * rise, rise * size


class Mode(NamedTuple):
    frequency: float
    profile: CycleProfile | None = None
    is_narrow: bool = False  # Dips, which are told from nearby frequencies by their shape.


class SineTerm(NamedTuple):
    multiples: tuple[tuple[int, float], ...]  # Pairs of a mode and its multiple.
    coefficient: complex = 0j  # The term is the real part of this times exp(2 pi i f t).


class ModeDerivatives(NamedTuple):
    """Derivatives, one to a row. A key is a kind of parameter, and whose it is."""

    keys: list[tuple[str, int]]
    rows: Floats
    precision: Floats  # Of each one's prior.
    gap: Floats  # From each one to its prior's mean.


@dataclass(frozen=True)
class Multiperiodic:
    points: OrderedPoints
    offsets: Floats
    gains: Floats
    total: Floats  # The sum of the signals at the points, before offsets and gains.
    modes: tuple[Mode, ...] = ()
    terms: tuple[SineTerm, ...] = ()

    @classmethod
    def flat(cls, points: OrderedPoints, offsets: Floats) -> "Multiperiodic":
        return cls(points, offsets, np.ones(len(offsets)), np.zeros(len(points.time)))

    @cached_property
    def residual(self) -> Floats:
        band = self.points.band
        return self.points.value - self.offsets[band] - self.gains[band] * self.total

    @property
    def baseline(self) -> float:
        return float(self.points.time[-1] - self.points.time[0])

    def frequency_of(self, term: SineTerm) -> float:
        return sum(multiple * self.modes[mode].frequency for mode, multiple in term.multiples)

    def with_mode(self, mode: Mode) -> "Multiperiodic":
        grown = replace(self, modes=(*self.modes, mode))
        return replace(
            grown, total=self.total + grown.part(self.points.time, [len(self.modes)], [])
        )

    def with_term(self, multiples: tuple[tuple[int, float], ...]) -> "Multiperiodic":
        return replace(self, terms=(*self.terms, SineTerm(multiples)))

    def terms_of(self, modes: Iterable[int]) -> list[int]:
        """The terms that move with any of these modes."""
        chosen = set(modes)
        return [k for k, term in enumerate(self.terms) if chosen & dict(term.multiples).keys()]

    def part(self, time: Floats, profiles: Iterable[int], terms: Iterable[int]) -> Floats:
        """The sum of some modes' profiles and of some terms, before offsets and gains."""
        total = np.zeros(len(time))
        for frequency, profile, *_ in (self.modes[j] for j in profiles):
            if profile is not None:
                total += profile.gain * profile.at(frequency * time)[0]
        for term in (self.terms[k] for k in terms):
            total += (term.coefficient * phasors(self.frequency_of(term) * time)).real
        return total

    def refit(self, whitener: Whitener, modes: Iterable[int], steps: int) -> "Multiperiodic":
        """Gauss-Newton steps for these modes and their terms, while they lower the residuals."""
        free, model = sorted(modes), self
        terms = self.terms_of(free)
        for _ in range(steps):
            local, before = model.linearise(free, terms)
            whitened = whitener.whiten(np.vstack([local.rows, model.residual]))
            products = whitened @ whitened.T
            pull = products[:-1, -1] + local.precision * local.gap
            step = _solve_scaled(products[:-1, :-1] + np.diag(local.precision), pull)
            moved = model._moved(dict(zip(local.keys, step.tolist(), strict=True)))
            after = moved.part(self.points.time, free, terms)
            moved = replace(moved, total=model.total - before + after)
            fall = products[-1, -1] - np.sum(whitener.whiten(moved.residual) ** 2)
            if not fall > 0:
                break
            is_new = any(model.terms[k].coefficient == 0 for k in terms)
            model = moved
            if fall < BUDGET.modes_settled and not is_new:
                break
        return model

    def linearise(
        self,
        modes: list[int],
        terms: list[int],
        time: Floats | None = None,
        band: Ints | None = None,
    ) -> tuple[ModeDerivatives, Floats]:
        """The derivatives by some modes and terms and the bands, and the sum of those signals.

        At times other than the points', the remaining signals are left out.
        """
        bands, at_points = len(self.offsets), time is None
        if time is None or band is None:
            time, band = self.points.time, self.points.band
        rows: dict[tuple[str, int], Floats] = {}
        priors: dict[tuple[str, int], tuple[float, float]] = {}
        slopes = {j: np.zeros(len(time)) for j in modes}  # By each mode's phase, in turns.
        total = np.zeros(len(time))
        for k in terms:
            term = self.terms[k]
            wave = phasors(self.frequency_of(term) * time)
            rows["real", k], rows["imaginary", k] = wave.real, -wave.imag
            priors["real", k] = 1 / PRIORS.term_variance, -term.coefficient.real
            priors["imaginary", k] = 1 / PRIORS.term_variance, -term.coefficient.imag
            wave = wave * term.coefficient
            total += wave.real
            for j, multiple in term.multiples:
                if j in slopes:
                    slopes[j] -= 2 * np.pi * multiple * wave.imag
        for j in modes:
            if (profile := self.modes[j].profile) is not None:
                height, slope = profile.at(self.modes[j].frequency * time)
                rows["gain", j], rows["shift", j] = height, profile.gain * slope
                priors["gain", j], priors["shift", j] = (1.0, 1 - profile.gain), (1.0, 0.0)
                total += profile.gain * height
                slopes[j] += profile.gain * slope
            rows["drift", j], priors["drift", j] = slopes[j] * (time / self.baseline), (1.0, 0.0)
        if bands > 1:
            rows = {key: row * self.gains[band] for key, row in rows.items()}
        for b in range(bands):
            rows["offset", b], priors["offset", b] = 1.0 * (band == b), (0.0, 0.0)
            if bands > 1:
                rows["band gain", b] = rows["offset", b] * (self.total if at_points else total)
                priors["band gain", b] = PRIORS.band_spread**-2, 1 - self.gains[b]
        precision, gap = np.array([priors[key] for key in rows]).T
        return ModeDerivatives(list(rows), np.array(list(rows.values())), precision, gap), total

    def _moved(self, step: dict[tuple[str, int], float]) -> "Multiperiodic":
        def by(kind: str, index: int) -> float:
            return step.get((kind, index), 0.0)

        modes, reach = [], BUDGET.longest_drift
        for j, mode in enumerate(self.modes):
            if (profile := mode.profile) is not None:
                shift, gain = profile.shift + by("shift", j), profile.gain + by("gain", j)
                profile = CycleProfile(profile.cycle, shift, gain)
            drift = min(max(by("drift", j), -reach), reach)
            modes.append(
                mode._replace(frequency=mode.frequency + drift / self.baseline, profile=profile)
            )
        terms = [
            SineTerm(term.multiples, term.coefficient + complex(by("real", k), by("imaginary", k)))
            for k, term in enumerate(self.terms)
        ]
        bands = range(len(self.offsets))
        return replace(
            self,
            modes=tuple(modes),
            terms=tuple(terms),
            offsets=self.offsets + [by("offset", b) for b in bands],
            gains=self.gains + [by("band gain", b) for b in bands],
        )


def _solve_scaled(matrix: Floats, right: Floats) -> Floats:
    """The columns' sizes differ by many orders, and on a grid two terms may be the same."""
    size = np.sqrt(np.diag(matrix)) + 1e-300
    return np.linalg.lstsq(matrix / np.outer(size, size), right / size, rcond=1e-12)[0] / size
