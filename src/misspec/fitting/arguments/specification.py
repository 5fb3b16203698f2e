"""The user's model, of whatever kind, as a `Model` with its inputs."""

from dataclasses import replace
from typing import cast

import numpy as np

from misspec.errors import InputError
from misspec.fitting.arguments.callables import columns_used, positional
from misspec.fitting.arguments.fit_options import Function, InputsLike, ModelLike, ValuesLike
from misspec.fitting.arguments.observations import foreign_inputs, read_inputs
from misspec.fitting.arguments.parameters import Parameters
from misspec.io.values import named_columns
from misspec.models.base import Model
from misspec.models.expression import expression_model
from misspec.models.families import Family, check_size
from misspec.models.inputs import Inputs
from misspec.models.parser import names_in, split_formula
from misspec.models.tracing import model_of


def specify(
    model: ModelLike, x: InputsLike, shape: tuple[int, int], start: ValuesLike | None
) -> tuple[Model, Inputs]:
    """The model and its inputs, for y of this shape."""
    if isinstance(model, Model):
        return model, read_inputs(x, shape, None)
    if isinstance(model, str):
        return _from_expression(split_formula(model)[1], x, shape)
    if isinstance(model, Family):
        inputs = read_inputs(x, shape, None)
        return model.build(inputs.names), inputs
    if isinstance(model, type) and issubclass(model, Family):
        raise InputError(f"give the model as {model.__name__}(...), with its parentheses")
    if not callable(model):
        raise InputError(
            f"the model must be an expression, a function f(x, *params) or one of "
            f"misspec.models, not {type(model).__name__}"
        )
    function, names = positional(cast(Function, model), start)
    table, used = named_columns(x), None
    if table is not None:
        used = columns_used(function, table, np.linspace(0.9, 0.6, len(names)))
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


def _from_expression(text: str, x: InputsLike, shape: tuple[int, int]) -> tuple[Model, Inputs]:
    used = names_in(text)
    label = getattr(x, "name", None)
    if "x" not in used and isinstance(label, str) and label in used and getattr(x, "ndim", 0) == 1:
        inputs = replace(read_inputs(x, shape, used), names=(label,))
    else:
        inputs = read_inputs(x, shape, used)
    names = tuple(name for name in used if name not in inputs.names)
    if len(names) == len(used) > 1:
        available = ", ".join(named_columns(x) or inputs.names)
        raise InputError(f"the expression {text!r} uses none of the inputs, which are: {available}")
    if not names:
        raise InputError(f"the expression {text!r} has no parameter: every name in it is an input")
    check_size(len(names), "the number of parameters")
    return expression_model(text, inputs.names, names), inputs if inputs.names else _rows(shape)


def _rows(shape: tuple[int, int]) -> Inputs:
    """A constant model has no input, but diagnostics and plots need an order of the rows."""
    return Inputs(("row",), np.arange(float(shape[1]))[None, None])
