"""What a covariance estimator receives and returns, all in whitened coordinates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Bools, Floats, Ints, Objects
from misspec.covariance.student import t_quantile
from misspec.runtime.kernels import routine
from misspec.runtime.records import lazy
from misspec.solve.linearization import Linearization, gram
from misspec.solve.triangular import cholesky, invert_triangle
from misspec.weights.automatic import Automatic
from misspec.weights.weighting import FitSample, Weighted, Weighting

_CONTRAST_POINTS = 1 << 17  # Contrasts are taken a few at a time, as each costs an (m, n) array.
_DIRECTIONS = 128
_MOST_BEND = 0.7
# A bend of 1 leaves no minimum. One of -4 would shrink an error fivefold.
_FLAT_BEND, _LEAST_BEND = 1 - 1e-9, -4.0


@dataclass(frozen=True)
class Recipe:
    """How errors were found: its name in results, and the words that follow "Errors:"."""

    name: str
    description: str
    # What to say where the estimate is not finite.
    failure: str = "The sum of squares has no clear minimum here, so the errors are unbounded."


@dataclass
class Fitted:
    """A block of problems at its solution."""

    sample: FitSample
    weighted: Weighted
    local: Linearization

    def take(self, which: Ints) -> "Fitted":
        rows = {name: values[which] for name, values in vars(self.local).items() if name != "q"}
        local = Linearization(np.ascontiguousarray(self.local.q[:, which]), **rows)
        some = Fitted(self.sample.take(which), self.weighted.take(which), local)
        some.bread = self.bread[which]
        return some

    @lazy
    def bread(self) -> Floats:
        """The inverse of the full Hessian; NaN where that is not positive definite."""
        curvature = self.model_curvature()
        for vectors, scales in self.weighted.feedback:
            whitened = self.local.q
            if vectors is not None:
                whitened = (self.local.basis.mT @ vectors.swapaxes(0, 1)).swapaxes(0, 1)
            curvature = curvature + gram(whitened, scales)
        return bread_from(curvature)

    def model_curvature(self) -> Floats:
        """What the model's second derivatives take from the Hessian, where they can be trusted."""
        return self._bends[0]

    @property
    def flat(self) -> Bools:
        """The parameters (m, p) that lie mainly along a direction with no clear minimum."""
        return self._bends[1]

    @lazy
    def _bends(self) -> tuple[Floats, Bools]:
        """Along a direction that the data hardly fix, the bend is noise of any size and sign.

        It would spoil the whole bread, so there the Gauss-Newton Hessian stands alone.
        """
        curvature, basis = self._raw_curvature(), self.local.basis
        flat = np.zeros(basis.shape[:2], bool)
        if np.vdot(curvature, curvature) < _FLAT_BEND**2:
            return curvature, flat
        size = np.einsum("mjk,mjk->m", curvature, curvature)
        if (strong := (size >= _FLAT_BEND**2) & (size < np.inf)).any():
            bends, axes = np.linalg.eigh(curvature[strong])
            shares, level = (basis[strong] @ axes) ** 2, bends[:, None] >= _FLAT_BEND
            flat[strong] = np.sum(shares, -1, where=level) > shares.sum(-1) / 2
            trusted = ~level & (bends[:, None] > _LEAST_BEND)
            curvature[strong] = axes * (bends[:, None] * trusted) @ axes.mT
        return curvature, flat

    def _raw_curvature(self) -> Floats:
        problems, local = self.weighted.problems, self.local
        model, params = problems.model, self.weighted.solution.params
        if model.is_linear:
            return np.zeros_like(local.basis)
        pull = local.residuals * local.roots if problems.root_weights.size else local.residuals
        noise = np.sqrt(local.rss / local.count)
        curvature = model.curvature(params, problems.inputs, pull, local.basis, noise)
        if model.redundant:  # Along surplus weights the curvature is noise, of any size and sign.
            bends, axes = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
            curvature = axes * np.clip(bends, 0, _MOST_BEND)[:, None] @ axes.mT
        return curvature


def sandwich(bread: Floats, meat: Floats) -> Floats:
    return bread @ meat @ bread


def bread_from(curvature: Floats) -> Floats:
    size, bread = curvature.shape[1], curvature.copy()
    _invert_complement(bread, np.empty((size, size + 1)))
    return bread


@routine
def _invert_complement(matrices: Floats, factor: Floats) -> None:
    """Replace each M by the inverse of I - M. `factor` is scratch."""
    size = len(factor)
    for problem in range(len(matrices)):
        matrix = matrices[problem]
        for j in range(size):
            for k in range(size + 1):
                factor[j, k] = (j == k) - matrix[j, k] if j <= k < size else 0.0
        if not cholesky(factor, size, 1e-10):
            matrix[:] = np.nan
            continue
        invert_triangle(factor, matrix)
        for j in range(size):
            for k in range(j, size):  # No later sum needs the entry that this one replaces.
                total = 0.0
                for i in range(k, size):
                    total += matrix[j, i] * matrix[k, i]
                matrix[j, k] = matrix[k, j] = total


class Covariance:
    """An estimate (m, p, p) with the same degrees of freedom in every direction.

    Contrasts are (m, k, p). Subclasses refine the degrees of freedom for each of them.
    """

    def __init__(
        self,
        matrix: Floats,
        dof: ArrayLike,
        recipe: Recipe | Objects,
        *,
        from_residuals: bool | Bools = False,
    ):
        self.matrix, self._given_dof, self._given_recipe = matrix, dof, recipe
        # Whether a row's variance is read from its own residual, which full leverage erases.
        self.from_residuals = from_residuals

    @lazy
    def recipe(self) -> Objects:
        return np.full(len(self.matrix), self._given_recipe, object)

    @lazy
    def _dof(self) -> Floats:
        return np.full(len(self.matrix), self._given_dof, float)

    def critical(self, contrasts: Floats, level: float) -> Floats:
        """The multiples (m, k) of the standard error that reach each end of the interval."""
        dof, inflation = self.reference(contrasts)
        return t_quantile(dof, (1 + level) / 2) * inflation

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats | float]:
        """The degrees of freedom of each contrast's t distribution, and a factor on it."""
        return np.broadcast_to(self._dof[:, None], contrasts.shape[:2]), 1.0

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """For orthonormal contrasts: (c, d) such that Wald's statistic / c follows F(k, d)."""
        return np.full(len(self.matrix), float(contrasts.shape[1])), self._dof


class ByContrast(Covariance):
    """An estimate from residuals that is more reliable in some directions than in others."""

    def __init__(self, matrix: Floats, dof: ArrayLike, recipe: Recipe | Objects) -> None:
        super().__init__(matrix, dof, recipe, from_residuals=True)

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        _, axes = np.linalg.eigh(np.nan_to_num(contrasts @ self.matrix @ contrasts.mT))
        dof, inflation = self.reference(axes.mT @ contrasts)
        scale, denominator = hotelling(1 / np.mean(1 / dof, -1), contrasts.shape[1])
        return scale * np.mean(np.broadcast_to(inflation, dof.shape) ** 2, -1), denominator


class Directional(ByContrast, ABC):
    """One whose reliability follows from each row's influence on a contrast."""

    def __init__(self, matrix: Floats, bread: Floats, local: Linearization, recipe: Recipe) -> None:
        super().__init__(matrix, np.nan, recipe)
        self._bread, self._local = bread, local

    @lazy
    def _dof(self) -> Floats:
        return np.maximum(self._local.dof, 1.0)

    @abstractmethod
    def _reference(self, influence: Floats) -> tuple[Floats, Floats | float]:
        """As `reference` but (k, m), from each row's influence (k, m, n) on the contrasts."""

    def _influence(self, contrasts: Floats) -> Floats:
        return ((contrasts @ self._bread) @ self._local.q.swapaxes(0, 1)).swapaxes(0, 1)

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        if contrasts.shape[1] > _DIRECTIONS and self._local.q.shape[-1] > 16 * _DIRECTIONS:
            directions, nearest = _representatives(contrasts)
            dof, inflation = (
                np.take_along_axis(v, nearest, -1) for v in self.reference(directions)
            )
            return dof, inflation
        dof, inflation = np.empty((2, contrasts.shape[1], len(contrasts)))
        stride = max(_CONTRAST_POINTS // self._local.leverage.size, 1)
        for first in range(0, len(dof), stride):
            some = slice(first, first + stride)
            dof[some], inflation[some] = self._reference(self._influence(contrasts[:, some]))
        # No row sways some contrasts, such as the place of a jump.
        return np.where(np.isnan(dof), self._dof, dof).T, np.nan_to_num(inflation.T, nan=1.0)


def _representatives(contrasts: Floats) -> tuple[Floats, Ints]:
    """Directions spread evenly among the contrasts, and the nearest to each.

    Degrees of freedom change slowly with direction, and each direction costs a pass over the data.
    """
    unit = np.nan_to_num(contrasts / np.linalg.norm(contrasts, axis=-1, keepdims=True))
    directions = np.empty((len(unit), _DIRECTIONS, unit.shape[-1]))
    closeness, nearest = np.where(unit.any(-1), 0.0, 1.0), np.zeros(unit.shape[:2], np.int64)
    for k in range(_DIRECTIONS):
        directions[:, k] = unit[np.arange(len(unit)), closeness.argmin(-1)]
        cosine = np.abs(unit @ directions[:, k, :, None])[..., 0]
        nearest[cosine > closeness] = k
        closeness = np.maximum(closeness, cosine)
    return directions, nearest


def hotelling(dof: Floats, count: int) -> tuple[Floats, Floats]:
    """Hotelling's distribution for `count` contrasts, in the form that `joint` returns."""
    dof = np.maximum(dof, count)
    return count * dof / (dof - count + 1), dof - count + 1


class Either(Covariance):
    """One estimate for the problems where `chosen`, and another for the rest."""

    def __init__(self, chosen: Bools, first: Covariance, second: Covariance) -> None:
        matrix = np.where(chosen[:, None, None], first.matrix, second.matrix)
        recipe = np.where(chosen, first.recipe, second.recipe)
        super().__init__(matrix, np.nan, recipe, from_residuals=True)
        self._chosen, self._parts = chosen, (first, second)

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats | float]:
        first, second = (np.broadcast_arrays(*part.reference(contrasts)) for part in self._parts)
        dof, inflation = np.where(self._chosen[:, None], first, second)
        return dof, inflation

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        first, second = (part.joint(contrasts) for part in self._parts)
        scale, dof = np.where(self._chosen, first, second)
        return scale, dof


class Estimator(ABC):
    """A way to find error bars. Any instance may be passed to a fit as `covariance`."""

    uses_groups = False
    allows_correlation = False  # Always, whatever the data show.
    # Whether its bread has the model's second derivatives, or only the squared Jacobian.
    full_hessian = True

    @abstractmethod
    def estimate(self, fitted: Fitted) -> Covariance:
        """The covariance of each problem in the block."""

    def automatic_weights(self, *, has_sigma: bool) -> Weighting:
        """What weights="auto" means with these errors."""
        return Automatic()


def inverse(matrices: Floats) -> Floats:
    """The pseudo-inverse of symmetric matrices, and NaN for those that are not finite."""
    finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
    return np.where(finite, np.linalg.pinv(np.where(finite, matrices, 0.0), hermitian=True), np.nan)
