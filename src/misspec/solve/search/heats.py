"""Several sets of parameters for each problem, and their sums of squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems, blocks

# A heat runs only until it is clear which valley is the deepest.
HEAT_TOLERANCE, HEAT_STEPS = 1e-2, 40
LOWER_RSS = 1e-6  # A relative difference between two finished fits that is real.


@dataclass(frozen=True)
class Rivals:
    """`params` is (m, k, p), and `rss` (m, k) is infinite where the model is not finite."""

    params: Floats
    rss: Floats

    def __add__(self, other: "Rivals") -> "Rivals":
        params = np.concatenate([self.params, other.params], 1)
        return Rivals(params, np.concatenate([self.rss, other.rss], 1))

    def pick(self, which: Ints) -> "Rivals":
        params = np.take_along_axis(self.params, which[..., None], 1)
        return Rivals(params, np.take_along_axis(self.rss, which, 1))

    def best(self, count: int = 1, apart: Floats | None = None) -> "Rivals":
        """The lowest, best first. Those within `apart` (m,) of a lower one come last."""
        ranked = self.pick(self.rss.argsort(-1, kind="stable"))
        if apart is None:
            return Rivals(ranked.params[:, :count], ranked.rss[:, :count])
        repeated = np.diff(ranked.rss, prepend=-np.inf) <= apart[:, None]
        return ranked.pick(repeated.argsort(-1, kind="stable")[:, :count])

    def tolerance(self, problems: Problems) -> Floats:
        """The gap (m,) in rss within which two heats have ended in one minimum."""
        lowest = np.nan_to_num(self.rss.min(-1), posinf=0.0)
        return 10 * HEAT_TOLERANCE**2 * lowest / problems.count + problems.rounding


def scored(
    problems: Problems, candidates: Floats, linear: tuple[int, ...], held: Bools | None = None
) -> Rivals:
    """The candidates (m, k, p) with their `linear` parameters at their best."""
    return _each(problems, candidates, held, lambda *a: solve_linear(a[0], a[1], linear, a[2]))


def heats(
    problems: Problems,
    starts: Floats,
    linear: tuple[int, ...],
    held: Bools | None = None,
    steps: int = HEAT_STEPS,
) -> Rivals:
    """Roughly the minimum below each of the starts (m, k, p)."""
    descent = Descent(HEAT_TOLERANCE, steps, eliminable(problems, linear))

    def run(some: Problems, params: Floats, held: Bools | None) -> tuple[Floats, Floats]:
        solution = minimize(some, params, descent, held)
        return solution.params, solution.rss

    return _each(problems, starts, held, run)


def eliminable(problems: Problems, linear: tuple[int, ...]) -> tuple[int, ...]:
    """The linear parameters, if they can be eliminated: a direct solution knows no bounds."""
    chosen = list(linear)
    return () if np.isfinite([problems.lower[chosen], problems.upper[chosen]]).any() else linear


def _each(
    problems: Problems,
    candidates: Floats,
    held: Bools | None,
    run: Callable[[Problems, Floats, Bools | None], tuple[Floats, Floats]],
) -> Rivals:
    size, count, parameters = candidates.shape
    flat, rss = candidates.reshape(-1, parameters).copy(), np.empty(size * count)
    held = None if held is None else np.broadcast_to(held, candidates.shape).reshape(flat.shape)
    owners = np.repeat(np.arange(size), count)
    for part in blocks(len(flat), problems.y.shape[1]):
        still = None if held is None else held[part]
        flat[part], rss[part] = run(problems.take(owners[part]), flat[part], still)
    rss[np.isnan(rss) | ~np.isfinite(flat).all(-1)] = np.inf
    return Rivals(flat.reshape(candidates.shape), rss.reshape(size, count))
