"""Recording a NumPy function as a formula, which gives it exact derivatives and safe batches."""

import math
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from misspec.arrays import Floats
from misspec.models.base import Function, Model
from misspec.models.blackbox import BlackBox
from misspec.models.caller import Caller
from misspec.models.fingerprint import fingerprint, is_plain
from misspec.models.formula import Formula, cached_formula
from misspec.models.graph import Graph
from misspec.models.inputs import Inputs
from misspec.models.interpreter import Program
from misspec.models.stand_ins import Columns, InputMatrix, StandIn, for_inputs, for_parameters
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel

_MAX_NODES = 2_000  # A longer record is an unrolled loop, and faster to call than to differentiate.
# A record is true if it misses by less than these shares of the values' range and of their size.
_OF_RANGE, _OF_SIZE = 1e-9, 1e-12
_CALLING = threading.RLock()  # Batches run on threads, which the user's code may not expect.


@dataclass
class _Recording:
    """What is known of a function, for as long as its fingerprint stays the same."""

    formula: Formula | None = None
    settled: bool = False  # It has no formula, or one that agreed with it at a start and since.


@lru_cache(maxsize=256)
def _recording_of(*_: Hashable) -> _Recording:
    return _Recording()


def model_of(function: Function, names: tuple[str, ...], inputs: Inputs, text: str) -> Model:
    """The function's record where it is element-wise arithmetic, and else the function itself."""
    known = fingerprint(function)
    black_box = BlackBox(Caller(function, plain=bool(known) or is_plain(function)), names, text)
    recording = (
        _recording_of(known, names, text, inputs.names, inputs.layout) if known else _Recording()
    )
    if not recording.settled:
        with np.errstate(all="ignore"):
            recording.formula = _record(function, names, inputs, text)
        recording.settled = recording.formula is None
    formula = recording.formula
    return black_box if formula is None else Traced(formula, black_box, recording)


def confirm_start(
    model: Model, start: Floats, lower: Floats, upper: Floats, inputs: Inputs
) -> None:
    """Check any short cut at the first start (m, p). A record needs that only once."""
    first, recording = start[:1], model.recording if isinstance(model, Traced) else None
    if isinstance(model, Formula) or (recording and recording.settled):
        return
    if model.pointwise:  # Zeros would hide a term of a record.
        first = np.where(
            np.abs(first) > 0, first, np.linspace(0.9, 0.6, len(lower), endpoint=False)
        )
        first = np.clip(first, lower, upper)
    with np.errstate(all="ignore"):
        model.confirm(first, inputs.take([0]))
    if recording:
        recording.settled = not model.mixed_up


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


@routine
def _alike(recorded: Floats, actual: Floats, params: Floats, columns: Floats) -> bool:
    """Whether two sets of values (1, m, n) agree wherever inputs and parameters are finite."""
    for problem in range(len(params)):
        ours, theirs, misses = recorded[0, problem], actual[0, problem], 0
        for i in range(len(ours)):
            misses += not abs(ours[i] - theirs[i]) <= _OF_SIZE * abs(ours[0])
        if (not misses and math.isfinite(ours[0])) or not _all_finite(params[problem]):
            continue
        top, bottom, inputs = -math.inf, math.inf, columns[:, min(problem, columns.shape[1] - 1)]
        for value in theirs:
            if math.isfinite(value):
                top, bottom = max(top, value), min(bottom, value)
        allowed = _OF_RANGE * (top - bottom) + _OF_SIZE * max(top, -bottom)
        for i in range(len(ours)):
            defined = math.isfinite(ours[i]) or math.isfinite(theirs[i])
            if defined and not abs(ours[i] - theirs[i]) <= allowed and _all_finite(inputs[:, i]):
                return False
    return True


@helper
def _all_finite(values: Floats) -> bool:
    finite = True
    for value in values:
        finite &= math.isfinite(value)
    return finite


class Traced(Model):
    """A function's record, for as long as it agrees with the function wherever it is confirmed.

    A function that asks for the type of x, say, takes another path on arrays than it did then.
    """

    def __init__(self, formula: Model, black_box: Model, recording: _Recording) -> None:
        self._formula, self._black_box, self.recording = formula, black_box, recording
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
        with np.errstate(all="ignore"), _CALLING:
            if not self.mixed_up and not self._holds(params, inputs):
                self._use(self._black_box)
                self.recording.settled = False
            self._model.confirm(params, inputs)

    def _holds(self, params: Floats, inputs: Inputs) -> bool:
        # The function is meant for one set of numbers at a time, so that is tried apart.
        if len(params) > 1 and not self._holds(params[:1], inputs.take([0])):
            return False
        try:
            actual = self._black_box.evaluate(params, inputs)
        except Exception:
            return False
        recorded = self._formula.evaluate(params, inputs)
        return _alike(recorded, actual, for_kernel(params), for_kernel(inputs.columns))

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
        if self.mixed_up:
            return black_box
        return Traced(self._formula.holding(fixed), black_box, _Recording())

    def within(self, lower: Floats, upper: Floats) -> Model:
        black_box = self._black_box.within(lower, upper)
        return black_box if self.mixed_up else Traced(self._formula, black_box, self.recording)
