"""The kinds of argument that a fit takes, and its options as one record."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.covariance.estimator import Estimator
from misspec.errors import InputError, checked_count
from misspec.models.base import Model
from misspec.models.families import Family
from misspec.models.inputs import Inputs
from misspec.runtime.records import record
from misspec.solve.solver import Search
from misspec.weights.weighting import Weighting

if TYPE_CHECKING:
    import pandas as pd

MAX_RESTARTS = 10_000
_WHOLE = (int, Integral)  # The abstract class is slow to ask.


class SciPyBounds(Protocol):
    lb: ArrayLike
    ub: ArrayLike


Function: TypeAlias = Callable[..., ArrayLike]
ModelLike: TypeAlias = str | Function | Family | Model
InputsLike: TypeAlias = "ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame | Inputs"
# Values, or the name of a column of the table that holds the inputs.
ColumnLike: TypeAlias = ArrayLike | str
InputSigmaLike: TypeAlias = ColumnLike | Mapping[str, ColumnLike]
ValuesLike: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
BoundsLike: TypeAlias = (
    Mapping[str, tuple[float | None, float | None]] | Sequence[ArrayLike] | Floats | SciPyBounds
)


def ends_of(bounds: Any) -> Any:
    """SciPy's two forms of bounds as (lowers, uppers)."""
    return (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds


@record
class FitOptions:
    """The keywords of `fit`, as the user gave them."""

    start: ValuesLike | None
    bounds: BoundsLike | None
    fixed: Mapping[str, float] | None
    inputs: InputsLike  # "random", "fixed", or the setpoints.
    weights: str | Weighting
    covariance: str | Estimator
    groups: ColumnLike | None
    loss: str
    x_sigma: InputSigmaLike | None
    per: Mapping[str, ColumnLike] | None
    restarts: int | None
    seed: int
    threads: int | None

    def search(self) -> Search:
        restarts = self.restarts
        if restarts is not None:
            restarts = checked_count(restarts, "restarts", MAX_RESTARTS, least=0)
        if not isinstance(self.seed, _WHOLE) or self.seed < 0:
            raise InputError(f"seed must be a whole number, at least 0, not {self.seed!r}")
        return Search(restarts, int(self.seed))
