"""Recording a NumPy function as a formula, which gives it exact derivatives and safe batches."""

import threading
from collections.abc import Mapping

import numpy as np

from misspec.arrays import Floats
from misspec.models.base import Function, Model
from misspec.models.blackbox import BlackBox
from misspec.models.formula import Formula, cached_formula
from misspec.models.graph import Graph
from misspec.models.inputs import Inputs
from misspec.models.interpreter import Program
from misspec.models.stand_ins import Columns, InputMatrix, StandIn, for_inputs, for_parameters

_MAX_NODES = 2_000  # A longer record is an unrolled loop, and faster to call than to differentiate.
# A record is true if it misses by less than these shares of the values' range and of their size.
_OF_RANGE, _OF_SIZE = 1e-9, 1e-12
_CALLING = threading.RLock()  # Batches run on threads, which the user's code may not expect.


def model_of(function: Function, names: tuple[str, ...], inputs: Inputs, text: str) -> Model:
    """The function's record where it is element-wise arithmetic, and else the function itself."""
    black_box = BlackBox(function, names, text)
    with np.errstate(all="ignore"):
        formula = _record(function, names, inputs, text)
    return black_box if formula is None else Traced(formula, black_box)


def confirm_start(model: Model, start: Floats, inputs: Inputs) -> None:
    """Check a record at the first start (m, p), less its zeros, which would hide a term."""
    first = start[0].tolist()
    params = [v if abs(v) > 0 else 0.9 - 0.3 * j / len(first) for j, v in enumerate(first)]
    model.confirm(np.array([params]), inputs.take([0]))


def _record(
    function: Function, names: tuple[str, ...], inputs: Inputs, text: str
) -> Formula | None:
    if inputs.layout == "foreign":
        return None
    graph = Graph(simplify=False)  # The formula does that, once for all calls.
    columns = for_inputs(graph, len(inputs.names))
    x: object = columns[0]
    if inputs.layout in ("mapping", "frame"):
        x = Columns(dict(zip(inputs.names, columns, strict=True)))
    elif inputs.layout != "vector":
        x = InputMatrix(columns, input_axis=int(inputs.layout == "columns"))
    try:
        value: object = function(x, *for_parameters(graph, len(names)))
    except Exception:  # If the fault is the function's own, it returns when called on numbers.
        return None
    if not isinstance(value, StandIn) or value.term.index > _MAX_NODES:
        return None
    return cached_formula(value.term.nodes, names, text)


def _agree(formula: Model, black_box: Model, params: Floats, inputs: Inputs) -> bool:
    recorded = formula.evaluate(params, inputs)[0]
    try:
        actual = black_box.evaluate(params, inputs)[0]
    except Exception:
        return False
    gaps = np.abs(actual - recorded)
    if (gaps.max(-1) <= _OF_SIZE * np.abs(recorded[:, 0])).all():
        return True
    usable = np.isfinite(inputs.columns).all(0) & np.isfinite(params).all(-1, keepdims=True)
    sizes = np.where(np.isfinite(actual), actual, np.nan)
    top, bottom = (f.reduce(sizes, -1, keepdims=True) for f in (np.fmax, np.fmin))
    allowed = _OF_RANGE * (top - bottom) + _OF_SIZE * np.maximum(top, -bottom)
    undefined = ~np.isfinite(actual) & ~np.isfinite(recorded)
    return bool(((gaps <= allowed) | undefined | ~usable).all())


class Traced(Model):
    """A function's record, for as long as it agrees with the function wherever it is confirmed.

    A function that asks for the type of x, say, takes another path on arrays than it did then.
    """

    def __init__(self, formula: Model, black_box: Model) -> None:
        self._formula, self._black_box = formula, black_box
        self.names, self.text = formula.names, formula.text
        self._use(formula)

    def _use(self, model: Model) -> None:
        self._model, self.linear, self.precision = model, model.linear, model.precision
        self.pointwise, self.oscillates = model.pointwise, model.oscillates
        self.jumps, self.corners = model.jumps, model.corners

    @property
    def current(self) -> Model:
        return self._model

    @property
    def mixed_up(self) -> bool:
        return self._model is self._black_box

    @property
    def last_error(self) -> Exception | None:
        return self._model.last_error

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        # The function is meant for one set of numbers at a time, so that is tried apart.
        checks = [(params[:1], inputs.take([0]))] + [(params, inputs)] * (len(params) > 1)
        with np.errstate(all="ignore"), _CALLING:
            if not self.mixed_up and not all(
                _agree(self._formula, self._black_box, *c) for c in checks
            ):
                self._use(self._black_box)
            self._model.confirm(params, inputs)

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        self._model.linearize(params, inputs, by, out)

    def program(self, by: tuple[int, ...]) -> Program:
        return self._model.program(by)

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        return self._model.curvature(params, inputs, multipliers, basis, noise)

    def angles(self, params: Floats, inputs: Inputs, by: int) -> Floats | None:
        return self._model.angles(params, inputs, by)

    def holding(self, fixed: Mapping[str, float]) -> Model:
        black_box = self._black_box.holding(fixed)
        return black_box if self.mixed_up else Traced(self._formula.holding(fixed), black_box)

    def within(self, lower: Floats, upper: Floats) -> Model:
        black_box = self._black_box.within(lower, upper)
        return black_box if self.mixed_up else Traced(self._formula, black_box)
