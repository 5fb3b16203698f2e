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
from misspec.periods.signals.waves import waves_at

Key = tuple[str, int]  # A kind of parameter, and whose it is.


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
    coefficient: complex = 0j  # Its real part goes with the cosine, and the other with the sine.

    @property
    def pair(self) -> tuple[float, float]:
        return self.coefficient.real, self.coefficient.imag


class ModeDerivatives(NamedTuple):
    """Derivatives, one to a row."""

    keys: list[Key]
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
        band = self.points.band if len(self.gains) > 1 else 0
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
            total += term.pair @ waves_at(time, np.array([self.frequency_of(term)]))
        return total

    def refit(self, whitener: Whitener, modes: Iterable[int], steps: int) -> "Multiperiodic":
        """Gauss-Newton steps for these modes and their terms, while they lower the residuals."""
        free, model = sorted(modes), self
        terms, left = self.terms_of(free), whitener.whiten(self.residual)
        for _ in range(steps):
            local, before = model.linearise(free, terms)
            rows = whitener.whiten(local.rows, out=local.rows)
            products, pull = rows @ rows.T, rows @ left
            prior_pull = local.precision * local.gap
            step = _solve_scaled(products + np.diag(local.precision), pull + prior_pull)
            moved = model._moved(dict(zip(local.keys, step.tolist(), strict=True)))
            after = moved.part(self.points.time, free, terms)
            moved = replace(moved, total=model.total - before + after)
            squares, left = left @ left, whitener.whiten(moved.residual)
            fall = squares - left @ left
            if not fall > 0:
                break
            is_new = any(model.terms[k].coefficient == 0 for k in terms)
            model = moved
            # A step that did just what was foreseen for it leaves nothing to another.
            surprise = abs(fall - step @ (2 * pull - products @ step))
            if min(fall, surprise) < BUDGET.modes_settled and not is_new:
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
        priors = self._priors(modes, terms)
        rows = np.empty((len(priors), len(time)))
        row = dict(zip(priors, rows, strict=True))
        frequencies = np.array([self.frequency_of(self.terms[k]) for k in terms])
        waves = waves_at(time, frequencies, out=rows[: 2 * len(terms)])
        total, *slopes = self._mixture(modes, terms) @ waves
        elapsed = time * (1 / self.baseline)
        for j, by_phase in zip(modes, slopes, strict=True):
            if (profile := self.modes[j].profile) is not None:
                height, slope = profile.at(self.modes[j].frequency * time)
                row["gain", j][:], row["shift", j][:] = height, profile.gain * slope
                total += profile.gain * height
                by_phase += row["shift", j]
            np.multiply(by_phase, elapsed, out=row["drift", j])
        if bands > 1:
            rows[: -2 * bands] *= self.gains[band]
        for b in range(bands):
            row["offset", b][:] = band == b
            if bands > 1:
                row["band gain", b][:] = row["offset", b] * (self.total if at_points else total)
        return ModeDerivatives(list(priors), rows, *np.array(list(priors.values())).T), total

    def _priors(self, modes: list[int], terms: list[int]) -> dict[Key, tuple[float, float]]:
        """Each parameter in the order of the derivatives, with its prior's precision and gap."""
        priors: dict[Key, tuple[float, float]] = {}
        for k in terms:
            for part, value in zip(("real", "imaginary"), self.terms[k].pair, strict=True):
                priors[part, k] = 1 / PRIORS.term_variance, -value
        for j in modes:
            if (profile := self.modes[j].profile) is not None:
                priors["gain", j], priors["shift", j] = (1.0, 1 - profile.gain), (1.0, 0.0)
            priors["drift", j] = 1.0, 0.0
        for b, gain in enumerate(self.gains):
            priors["offset", b] = 0.0, 0.0
            if len(self.gains) > 1:
                priors["band gain", b] = PRIORS.band_spread**-2, 1 - gain
        return priors

    def _mixture(self, modes: list[int], terms: list[int]) -> Floats:
        """What turns the terms' waves into their sum, and into its slope by each mode's phase."""
        mixture = np.zeros((1 + len(modes), len(terms), 2))
        for place, term in enumerate(self.terms[k] for k in terms):
            cosine, sine = mixture[0, place] = term.pair
            for j, multiple in term.multiples:
                if j in modes:
                    turn = 2 * np.pi * multiple
                    mixture[1 + modes.index(j), place] = turn * sine, -turn * cosine
        return mixture.reshape(len(mixture), 2 * len(terms))

    def _moved(self, step: dict[Key, float]) -> "Multiperiodic":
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
