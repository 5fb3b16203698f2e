"""The covariance of many groups' parameters, which is never formed whole.

Two parameters covary through their group's own errors, if they have the same group, and through
following the shared parameters. So the matrix has the shape of an arrow.
"""

from functools import cached_property

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.fitting.block import Block
from misspec.fitting.groups.shared_parameters import SharedErrors
from misspec.solve.groups.group_batches import GroupBatch
from misspec.solve.status import Status


class Arrow:
    """`fitted` pairs each batch of groups with its fits at the shared values."""

    def __init__(
        self, fitted: list[tuple[GroupBatch, Block]], shared: SharedErrors, at_bound: Bools
    ) -> None:
        self._fitted, self.shared, count = fitted, shared, len(at_bound)
        # For each parameter: its group, or -1, its place in that, and its covariances within it.
        self.group, self._place = np.full(count, -1), np.zeros(count, np.int64)
        self._own = np.zeros((count, max([1, *(batch.own.shape[1] for batch, _ in fitted)])))
        self._own[:, 0] = np.inf  # Until some rows are found to determine it.
        for batch, block in fitted:
            own, width = batch.own, batch.own.shape[1]
            self.group[own], self._place[own] = batch.groups[:, None], np.arange(width)
            failed = (block.status >= Status.SINGULAR_HESSIAN)[:, None, None]
            self._own[own, :width] = np.where(failed, np.diag(np.full(width, np.inf)), block.cov)
        held = at_bound[shared.positions]
        self._own[shared.positions, 0] = np.where(held, np.nan, 0.0)
        self._own[shared.follow[:, ~shared.determined & ~held].any(-1)] = np.inf

    def matrices(self, positions: Ints) -> Floats:
        """The covariances (k, q, q) of the parameters at these positions (k, q)."""
        group, follow = self.group[positions], self.shared.follow[positions]
        same = (group[..., None] == group[:, None]) & (group[:, None] >= 0)
        same |= positions[..., None] == positions[:, None]
        own = self._own[positions[..., None], self._place[positions][:, None]]
        return np.where(same, own, 0.0) + follow @ self.shared.cov @ follow.mT

    @cached_property
    def errors(self) -> Floats:
        return np.sqrt(self.matrices(np.arange(len(self.group))[:, None])[:, 0, 0])

    def stderr(self, gradients: Floats, positions: Ints) -> Floats:
        """The errors (k,) of sums of the parameters at `positions` (k, q), so weighted."""
        errors = self.errors[positions]
        gradients = np.where(np.isnan(errors), 0.0, gradients)
        products = gradients[..., None] * gradients[:, None]
        variance = np.where(products != 0, products * self.matrices(positions), 0.0).sum((1, 2))
        return np.where((np.isinf(errors) & (gradients != 0)).any(-1), np.inf, np.sqrt(variance))

    def reference(self, gradients: Floats, positions: Ints) -> tuple[Floats, Floats]:
        """Satterthwaite's degrees of freedom for such sums, and the factor on their t."""
        dof, inflation = self._references[:, positions]
        shares = np.nan_to_num(gradients * self.errors[positions], posinf=0, neginf=0) ** 2
        shares = np.nan_to_num(shares / shares.sum(-1, keepdims=True), nan=1 / shares.shape[-1])
        group = self.group[positions]
        together = ((group[..., None] == group[..., None, :]) @ shares[..., None])[..., 0]
        return 1 / np.vecdot(shares, together / dof), np.sqrt(np.vecdot(shares, inflation**2))

    def shared_margins(self, level: float) -> Floats:
        """The part (p,) of each parameter's margin that it owes to the shared parameters."""
        from scipy.special import stdtrit

        shared = self.shared
        dof = np.full(len(self.group), shared.dof.min(initial=np.inf))
        dof[shared.positions] = shared.dof
        variances = np.vecdot(shared.follow @ shared.cov, shared.follow)
        return stdtrit(dof, (1 + level) / 2) * np.sqrt(variances)

    @cached_property
    def _references(self) -> Floats:
        found = np.ones((2, len(self.group)))
        found[0, self.shared.positions] = self.shared.dof
        for batch, block in self._fitted:
            found[:, batch.own] = np.broadcast_arrays(
                *block.covariance.reference(block.local.basis)
            )
        return found
