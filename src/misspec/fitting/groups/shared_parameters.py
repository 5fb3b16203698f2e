"""The errors of the parameters that many groups share, and how each group's own follow them."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.estimator import inverse
from misspec.fitting.groups.nested_weights import WeightedGroups
from misspec.solve.groups.nesting import following, reduced, refit, shifted
from misspec.solve.linearization import Linearization, from_weighted
from misspec.weights.weighting import Weighting

# The step by which the Hessian is measured, in the standard errors that one group would give.
_STEP = 0.02
_STEP_TOLERANCE = 1e-4
_LEAST_DOF = 0.01  # With fewer, one group fixes a parameter alone, and cannot be left out.


@dataclass(frozen=True)
class SharedErrors:
    positions: Ints
    cov: Floats  # (shared, shared), with zeros for those that are held or not determined.
    dof: Floats  # (shared,)
    determined: Bools
    follow: Floats  # (every, shared): each parameter's derivative by the shared ones.


def shared_errors(
    parts: list[WeightedGroups],
    every: Floats,
    at_bound: Bools,
    weighting: Weighting,
    *,
    pooled: bool,
) -> SharedErrors:
    """By leaving out one group at a time, which holds whatever the noise within a group is like.

    If `pooled`, it is the classical (J'J)^-1, for the caller to scale.
    """
    shared = parts[0].batch.shared if parts else np.empty(0, np.int64)
    follow = np.zeros((len(every), len(shared)))
    follow[shared] = np.eye(len(shared))
    unknown = SharedErrors(shared, 0 * follow[shared], np.ones(len(shared)), shared < 0, follow)
    if not len(shared):
        return unknown
    locals_ = [part.batch.linearized(every) for part in parts]
    for part, local in zip(parts, locals_, strict=True):
        follow[part.batch.own] = following(local, part.batch.own.shape[1])
    rows = _reduced(parts, locals_) * np.append(~at_bound[shared], True)
    flat = rows.reshape(-1, len(shared) + 1).T
    ones = np.ones((1, flat.shape[1]))
    outer = from_weighted(flat[:-1, None], flat[-1:], ones, np.full(1, flat.shape[1]))
    basis, determined = outer.basis[0], outer.determined[0]
    if pooled:
        return replace(unknown, cov=basis @ basis.T, determined=determined)

    squares = sum(
        a.rss.sum() + p.batch.problems.rounding.sum() for a, p in zip(locals_, parts, strict=True)
    )
    noise = np.sqrt(squares / sum(local.count.sum() for local in locals_))
    hessians = _hessians(
        parts, every, weighting, rows, follow @ basis, _STEP * np.sqrt(len(rows)) * noise
    )
    total = hessians.sum(0) + np.diag(~determined)
    if not np.isfinite(total).all() or np.linalg.eigvalsh(total)[0] <= 0:
        return unknown
    shifts = (inverse(total - hessians) @ (_scores(rows) @ basis)[..., None])[..., 0] @ basis.T
    shares = np.sum((rows[..., :-1] @ basis @ basis.T) ** 2, 1)
    dof = np.nan_to_num(shares.sum(0) ** 2 / np.sum(shares**2, 0) - 1)
    cov = shifts.T @ shifts * (1 - 1 / len(rows))
    return SharedErrors(shared, cov, np.maximum(dof, 1), determined & (dof > _LEAST_DOF), follow)


def _hessians(
    parts: list[WeightedGroups],
    every: Floats,
    weighting: Weighting,
    rows: Floats,
    directions: Floats,
    length: float,
) -> Floats:
    """How each group's score (groups, shared, shared) falls along the columns of `directions`.

    Those are the shared parameters' whitened axes, with each group's own parameters following.
    """
    shared, scores = parts[0].batch.shared, _scores(rows)
    basis = directions[shared]
    hessians = np.zeros((len(rows), *basis.shape))
    for j in np.flatnonzero(basis.diagonal()):
        step = _inside(parts, every[shared], length, basis[:, j])
        moved = shifted([part.batch for part in parts], every, directions[:, j] * step)
        hessians[..., j] = (scores - _scores_at(parts, moved, weighting)) @ basis / step
    hessians = (hessians + hessians.mT) / 2
    # A group whose parameters have run off may land anywhere, and shows nothing about the bend.
    plain = (rows[..., :-1] @ basis).mT @ (rows[..., :-1] @ basis)
    gaps, sizes = (np.linalg.norm(each, axis=(1, 2)) for each in (hessians - plain, plain))
    return np.where((gaps <= sizes + np.median(sizes))[:, None, None], hessians, plain)


def _reduced(parts: list[WeightedGroups], locals_: list[Linearization]) -> Floats:
    pairs = zip(parts, locals_, strict=True)
    return np.concatenate([reduced(part.batch, local) for part, local in pairs])


def _scores(rows: Floats) -> Floats:
    return (rows[..., :-1] * rows[..., -1:]).sum(1)


def _inside(parts: list[WeightedGroups], values: Floats, step: float, along: Floats) -> float:
    """The step, or its opposite where that stays within the bounds."""
    problems, moved = parts[0].batch.problems, values + step * along
    lower, upper = problems.lower[-len(values) :], problems.upper[-len(values) :]
    return step if ((moved >= lower) & (moved <= upper)).all() else -step


def _scores_at(parts: list[WeightedGroups], every: Floats, weighting: Weighting) -> Floats:
    """With each group fitted again, and its weights too if they follow the fit."""
    parts = [part.refitted(every, weighting) if part.weighted.feedback else part for part in parts]
    for part in parts:
        refit(part.batch, every, _STEP_TOLERANCE)
    return _scores(_reduced(parts, [part.batch.linearized(every) for part in parts]))
