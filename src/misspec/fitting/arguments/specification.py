"""The user's model, of whatever kind, as a `Model` with its inputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.callables import columns_used, positional
from misspec.fitting.arguments.fit_options import (
    FitOptions,
    Function,
    InputsLike,
    ModelLike,
    ValuesLike,
)
from misspec.fitting.arguments.labelled import with_groups
from misspec.fitting.arguments.observations import foreign_inputs, read_inputs
from misspec.fitting.arguments.parameters import Parameters
from misspec.io.values import named_columns
from misspec.models.base import Model
from misspec.models.expression import expression_model
from misspec.models.families import Family, check_size
from misspec.models.formula import cached_formula
from misspec.models.inputs import Inputs
from misspec.models.parser import names_in, split_formula, split_name, vocabulary
from misspec.models.tracing import model_of


def specify(
    model: ModelLike, x: InputsLike, y: Floats, options: FitOptions
) -> tuple[Model, Inputs]:
    """The model and its inputs, for this y (m, n)."""
    shape, per = (len(y), y.shape[1]), options.per or {}
    if per and not isinstance(per, Mapping):
        raise InputError('per must map parameters to their labels, as in {"ec50": drug}')
    if isinstance(model, str):
        function, inputs, written = _from_expression(split_formula(model)[1], x, shape)
        per = {**per, **written}
    else:
        labels = {column for column in per.values() if isinstance(column, str)}
        function, inputs = _from_object(model, x, shape, _by_stem(options.start, per), labels)
    if not per:
        return function, inputs
    return with_groups(
        function, inputs, per, x, np.isfinite(y) & np.isfinite(inputs.columns).all(0)
    )


def _by_stem(start: ValuesLike | None, per: Mapping[str, object]) -> ValuesLike | None:
    """A start says which arguments of a function are parameters, whatever their labels."""
    if not per or not isinstance(start, Mapping):
        return start
    return {split_name(name)[0]: value for name, value in start.items()}


def _from_object(
    model: ModelLike,
    x: InputsLike,
    shape: tuple[int, int],
    start: ValuesLike | None,
    labels: set[str],
) -> tuple[Model, Inputs]:
    table = None if isinstance(x, Inputs) else named_columns(x)
    others = [name for name in table if name not in labels] if table and labels else None
    if isinstance(model, Model):
        return model, read_inputs(x, shape, others)
    if isinstance(model, Family):
        inputs = read_inputs(x, shape, others)
        return model.build(inputs.names), inputs
    if isinstance(model, type) and issubclass(model, Family):
        raise InputError(f"give the model as {model.__name__}(...), with its parentheses")
    if not callable(model):
        raise InputError(
            f"the model must be an expression, a function f(x, *params) or one of "
            f"misspec.models, not {type(model).__name__}"
        )
    function, names = positional(cast(Function, model), start)
    used = None
    if table is not None:
        used = columns_used(function, table, np.linspace(0.9, 0.6, len(names))) or others
    try:
        inputs = read_inputs(x, shape, used)
    except InputError:
        inputs = foreign_inputs(x, shape[1])
    return model_of(function, names, inputs, getattr(model, "__name__", "function")), inputs


def derived_quantity(quantity: str | Function, parameters: Parameters) -> tuple[Model, Inputs]:
    """A function of the parameters alone, as a model of one row."""
    names, inputs = parameters.names, _rows((1, 1))
    if isinstance(quantity, str):
        if unknown := [name for name in names_in(quantity) if name not in names]:
            raise InputError(f"the quantity names {unknown[0]!r}, but the parameters are {names}")
        model: Model = expression_model(quantity, (), names)
    else:
        model = model_of(lambda _, *params: quantity(*params), names, inputs, "quantity")
    return (model.holding(parameters.fixed) if parameters.fixed else model), inputs


def _from_expression(
    text: str, x: InputsLike, shape: tuple[int, int]
) -> tuple[Model, Inputs, dict[str, str]]:
    """The model, its inputs, and the column in the brackets of each parameter that has them."""
    every, brought, _ = vocabulary(text)
    used = tuple(name for name in every if name not in brought)
    label = getattr(x, "name", None)
    if "x" not in used and isinstance(label, str) and label in used and getattr(x, "ndim", 0) == 1:
        inputs = replace(read_inputs(x, shape, used), names=(label,))
    else:
        inputs = read_inputs(x, shape, used)
    names = tuple(name for name in every if name not in inputs.names)
    per = {stem: column for stem, column in map(split_name, names) if column}
    if len(names) == len(every) > 1 and (not per or brought):
        available = ", ".join(named_columns(x) or inputs.names)
        raise InputError(f"the expression {text!r} uses none of the inputs, which are: {available}")
    if not names:
        raise InputError(f"the expression {text!r} has no parameter: every name in it is an input")
    check_size(len(names), "the number of parameters")
    model = expression_model(text, inputs.names, names)
    if per:
        stems = tuple(split_name(name)[0] for name in names)
        if twice := [stem for stem in per if stems.count(stem) > 1]:
            raise InputError(f"write {twice[0]}[{per[twice[0]]}] the same way each time")
        model = cached_formula(model.nodes, stems, text, model.limits)
    return model, inputs if inputs.names else _rows(shape), per


def _rows(shape: tuple[int, int]) -> Inputs:
    """A constant model has no input, but diagnostics and plots need an order of the rows."""
    return Inputs(("row",), np.arange(float(shape[1]))[None, None])
