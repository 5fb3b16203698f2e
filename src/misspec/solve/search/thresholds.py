"""Scans of a parameter at which the curve jumps or turns a corner."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linearization import Linearization
from misspec.solve.problems import Problems
from misspec.solve.search.heats import Rivals, heats, scored

_SPREAD, _ADJACENT = 48, 12  # Gaps between rows to try: over all of them, and on either side.
_TRIED = 3
_JOSTLES = 400
_SAME_RSS = 1e-9
# The rise in rss, in variances, that bounds a jump's place at 95%. Its likelihood ratio is not
# chi-square: it is below x with probability (1 - exp(-x/2))^2.
_JUMP_ALLOWANCE = 7.35
_SWEEPS = 8  # Each narrows a hundredfold or more, but thresholds may also move each other.


def scan(
    problems: Problems, params: Floats, thresholds: tuple[int, ...], linear: tuple[int, ...]
) -> Rivals:
    """The fits `params` (m, p) with each threshold moved, in turn, to where it fits best."""
    best = heats(problems, params[:, None], linear)
    moving, rng = np.arange(len(problems)), np.random.default_rng(0)
    for _ in range(_SWEEPS):
        some, own = problems.take(moving), Rivals(best.params[moving], best.rss[moving])
        for j in thresholds:
            trials = varied(some, own.params[:, 0], j, linear).best(_TRIED, own.tolerance(some))
            own = (own + heats(some, trials.params, linear)).best()
        if len(thresholds) > 1:
            trials = _jostled(some, own.params[:, 0], list(thresholds), linear, rng).best()
            own = (own + heats(some, trials.params, linear)).best()
        improved = own.rss[:, 0] < best.rss[moving, 0] - own.tolerance(some)
        best.params[moving], best.rss[moving] = own.params, own.rss
        if not len(moving := moving[improved]):
            break
    for j in thresholds:  # Between two rows every value of a jump fits alike: take the middle.
        trials = varied(problems, best.params[:, 0], j, linear) + best
        level = trials.rss <= best.rss * (1 + _SAME_RSS) + problems.rounding[:, None]
        best = trials.pick(level.argmax(-1)[:, None])
    return best


def allow_for_jumps(problems: Problems, params: Floats, local: Linearization, cov: Floats) -> None:
    """Give each parameter that moves the curve only in jumps, from row to row, its error.

    It has no derivative, so `local` and the whitened `cov` (m, p, p) leave it out. It is found so
    much more sharply than the others that it counts as independent of them.
    """
    free = (params > problems.lower) & (params < problems.upper)
    flat = ~local.factor[:, :, :-1].any(1) & free & (local.dof > 1)[:, None]
    model = problems.model
    for j in model.jumps if model.pointwise else model.every:
        if len(which := np.flatnonzero(flat[:, j])):
            variance = local.rss[which] / local.dof[which]
            errors = _jump_errors(problems.take(which), params[which], j, variance)
            which, errors = which[errors > 0], errors[errors > 0]
            local.basis[which, j, j], cov[which, j, j] = errors, 1.0


def _jump_errors(problems: Problems, params: Floats, which: int, variance: Floats) -> Floats:
    """Half the longer side of the 95% likelihood interval; NaN where that has no end."""
    trials = varied(problems, params, which, problems.model.linear)
    values, lowest = trials.params[..., which] - params[:, [which]], trials.rss.min(-1)
    inside = trials.rss <= (lowest + _JUMP_ALLOWANCE * variance + problems.rounding)[:, None]
    ends = []
    for side in (values, -values):
        last = np.where(inside, side, -np.inf).max(-1, keepdims=True)
        beyond = np.where((side > last) & np.isfinite(trials.rss), side, np.inf).min(-1)
        ends.append((last[:, 0] + beyond) / 2)
    reach = np.maximum(*ends)
    return np.where(np.isfinite(reach), reach / 2, np.nan)


def _jostled(
    problems: Problems,
    params: Floats,
    chosen: list[int],
    linear: tuple[int, ...],
    rng: np.random.Generator,
) -> Rivals:
    """The fits with several thresholds moved at once: one end of a pulse may depend on two."""
    x = np.where(problems.present, problems.inputs.columns[0], np.nan)
    gap = (np.fmax.reduce(x, -1) - np.fmin.reduce(x, -1)) / problems.count
    moves = (
        rng.normal(size=(_JOSTLES, len(chosen))) * np.geomspace(0.3, _ADJACENT, _JOSTLES)[:, None]
    )
    candidates = np.repeat(params[:, None], _JOSTLES, 1)
    candidates[..., chosen] += gap[:, None, None] * moves
    return scored(problems, np.clip(candidates, problems.lower, problems.upper), linear)


def varied(problems: Problems, params: Floats, which: int, linear: tuple[int, ...]) -> Rivals:
    """The fits with one parameter at many values: between rows, and at any distance from its own.

    The second kind serves a threshold that is not itself a value of an input, such as a duration.
    """
    own = params[:, which, None]
    steps = np.geomspace(1e-4, 1, _ADJACENT * 2)
    values = []
    for column in problems.inputs.columns:
        x = np.sort(np.where(problems.present, column, np.inf))
        widths = np.diff(x, append=np.inf)
        gaps = np.sort(np.where(widths > 0, x + widths / 2, np.inf))
        last = np.maximum(np.isfinite(gaps).sum(-1, keepdims=True) - 1, 0)
        far = np.geomspace(_ADJACENT, max(x.shape[1] / _SPREAD, _ADJACENT), _ADJACENT)
        away = np.unique(np.concatenate([np.arange(_ADJACENT), far]).astype(np.int64))
        here = (gaps < own).sum(-1, keepdims=True)
        spread = (last * np.linspace(0, 1, _SPREAD)).astype(np.int64)
        picks = np.concatenate([here + away, here - 1 - away, spread], -1)
        values.append(np.take_along_axis(gaps, np.clip(picks, 0, last), -1))
    values += [own * (1 + steps), own * (1 - steps)]
    trials = np.clip(np.concatenate(values, -1), problems.lower[which], problems.upper[which])
    candidates = np.repeat(params[:, None], trials.shape[1], 1)
    candidates[..., which] = np.where(np.isfinite(trials), trials, own)
    return scored(problems, candidates, linear)
