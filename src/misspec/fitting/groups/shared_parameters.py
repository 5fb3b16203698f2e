"""The errors of the parameters that many groups share, and how each group's own follow them."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.covariance.estimator import inverse
from misspec.fitting.groups.nested_weights import WeightedGroups
from misspec.solve.linearization import Linearization, from_weighted
from misspec.solve.nesting import following, reduced, refit
from misspec.weights.weighting import Weighting

# The step by which the Hessian is measured, in the standard errors that one group would give.
_STEP = 0.02
_STEP_TOLERANCE = 1e-4


@dataclass(frozen=True)
class SharedErrors:
    cov: Floats  # (shared, shared), with zeros for those that are held or not determined.
    dof: Floats  # (shared,)
    determined: Bools
    follow: Floats  # (every, shared): each parameter's derivative by the shared ones.


def shared_errors(
    parts: list[WeightedGroups], every: Floats, free: Bools, weighting: Weighting, pooled: bool
) -> SharedErrors:
    """By leaving out one group at a time, which holds whatever the noise within a group is like.

    If `pooled`, it is the classical (J'J)^-1, for the caller to scale.
    """
    shared, follow = parts[0].batch.shared, np.zeros((len(every), len(free)))
    follow[shared] = np.eye(len(shared))
    if not len(shared):
        return SharedErrors(np.empty((0, 0)), np.empty(0), free, follow)
    locals_ = [part.batch.linearized(every) for part in parts]
    rows = _reduced(parts, locals_) * np.append(free, True)
    flat = rows.reshape(-1, len(shared) + 1).T
    ones = np.ones((1, flat.shape[1]))
    outer = from_weighted(flat[:-1, None], flat[-1:], ones, ones.sum(-1).astype(np.int64))
    basis, determined = outer.basis[0], outer.determined[0]
    for part, local in zip(parts, locals_, strict=True):
        follow[part.batch.own] = following(local, part.batch.own.shape[1])
    if pooled:
        return SharedErrors(basis @ basis.T, np.full(len(shared), np.inf), determined, follow)

    scores = _scores(rows) @ basis
    rss, count = (sum(np.sum(getattr(each, name)) for each in locals_) for name in ("rss", "count"))
    size = np.sqrt(rss / count) + 1e-8 * np.abs(every[shared] / np.diagonal(basis))[determined].max(
        initial=0
    )
    hessians = np.zeros((len(rows), len(shared), len(shared)))
    for j in np.flatnonzero(determined):
        step = _inside(parts, every[shared], _STEP * np.sqrt(len(rows)) * size, basis[:, j])
        moved = every.copy()
        moved[shared] += basis[:, j] * step
        hessians[..., j] = (scores - _scores_at(parts, moved, weighting) @ basis) / step
    hessians = (hessians + hessians.mT) / 2 * np.outer(determined, determined)
    # A group whose parameters have run off may land anywhere, and shows nothing about the bend.
    plain = (rows[..., :-1] @ basis).mT @ (rows[..., :-1] @ basis)
    gaps, sizes = (np.linalg.norm(each, axis=(1, 2)) for each in (hessians - plain, plain))
    hessians = np.where((gaps <= sizes + np.median(sizes))[:, None, None], hessians, plain)
    total = hessians.sum(0) + np.diag(~determined)
    if not np.isfinite(total).all() or np.linalg.eigvalsh(total)[0] <= 0:
        return SharedErrors(np.zeros(total.shape), np.ones(len(shared)), determined & False, follow)
    shifts = (inverse(total - hessians) @ scores[..., None])[..., 0] @ basis.T
    shares = np.sum((rows[..., :-1] @ basis @ basis.T) ** 2, 1)
    dof = np.nan_to_num(shares.sum(0) ** 2 / np.sum(shares**2, 0) - 1)
    # A parameter that one group fixes alone has no error that leaving groups out could show.
    return SharedErrors(
        shifts.T @ shifts * (1 - 1 / len(rows)),
        np.maximum(dof, 1),
        determined & (dof > 0.01),
        follow,
    )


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
