"""The labels that give a parameter one value for each group, as inputs of codes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Bools, Floats, Ints
from misspec.errors import InputError
from misspec.io.values import named_columns
from misspec.models.base import Model
from misspec.models.grouping import GroupedModel
from misspec.models.inputs import Inputs, Labelling
from misspec.report.phrases import first_few

MAX_GROUPS = 1_000_000


def with_groups(
    model: Model, inputs: Inputs, per: Mapping[str, Any], x: object, used: Bools
) -> tuple[GroupedModel, Inputs]:
    """The model with a value of some parameters for each label of the `used` rows (m, n).

    `per` gives each such parameter's labels, or names the columns of the table `x` that hold them.
    """
    if inputs.layout == "foreign" or model.redundant:
        raise InputError("per needs inputs with one value for each row, and a model but a network")
    table, names = named_columns(x), list(inputs.names)
    columns: list[Floats] = list(inputs.columns)
    labellings: dict[str, Labelling] = {}
    chosen: dict[str, str] = {}
    read: dict[object, tuple[Floats, tuple[str, ...]]] = {}
    for parameter, given in per.items():
        if parameter not in model.names:
            raise InputError(f"per names {parameter!r}, but the parameters are {model.names}")
        sources = _sources(given, table, parameter)
        values = [table[source] for source in sources if table] or [given]
        if (key := sources or id(given)) not in read:
            read[key] = _factorized(values, used, parameter)
        codes, labels = read[key]
        for name, labelling in labellings.items():
            if labelling.names == labels and np.array_equal(
                columns[names.index(name)], codes, True
            ):
                break
        else:
            name = ",".join(sources) or f"group{len(labellings) + 1 if labellings else ''}"
            sources, name = sources or (name,), f"[{name}]" if name in names else name
            labellings[name] = Labelling(sources, labels)
            names.append(name)
            columns.append(codes)
        chosen[parameter] = name
    stacked = np.array(np.broadcast_arrays(*columns))
    inputs = replace(inputs, names=tuple(names), columns=stacked, labels=labellings)
    return GroupedModel.of(model, inputs, chosen), inputs


def new_codes(labelling: Labelling, table: Mapping[str, Any]) -> Floats:
    """The codes of new rows' labels, and NaN where one is missing."""
    given = np.broadcast_arrays(*(_objects(table[source]) for source in labelling.sources))
    codes, labels = _factorized([np.ravel(values) for values in given], None, "")
    known = {label: code for code, label in enumerate(labelling.names)}
    if unknown := [label for label in labels if label not in known]:
        some = first_few(labelling.names, 10)
        raise InputError(f"no group is labelled {unknown[0]!r}; the labels are {some}")
    own = np.array([*(known[label] for label in labels), np.nan])
    return own[np.nan_to_num(codes, nan=-1).astype(np.int64)].reshape(given[0].shape)


def label_text(label: object) -> str:
    """A number is the same label as an integer or as a float, which a blank cell makes of it."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def _sources(given: object, table: Mapping[str, Any] | None, parameter: str) -> tuple[str, ...]:
    if not isinstance(given, str):
        return ()
    if table is None:
        raise InputError(
            f"{parameter}[{given}] needs x to be a table with that column; "
            f"with arrays, give per={{{parameter!r}: labels}}"
        )
    sources = (given,) if given in table else tuple(part.strip(" `") for part in given.split(","))
    if missing := [source for source in sources if source not in table]:
        raise InputError(f"there is no column {missing[0]!r}; the columns are {list(table)}")
    return sources


def _objects(values: ArrayLike) -> Any:
    if np.ma.isMaskedArray(values):
        return np.ma.filled(np.ma.asarray(values, dtype=object), None)
    return np.asarray(values, None if hasattr(values, "dtype") else object)


def _factorized(
    columns: list[Any], used: Bools | None, parameter: str
) -> tuple[Floats, tuple[str, ...]]:
    """Codes (m or 1, n) and their labels: in order of appearance, or of a categorical's own."""
    import pandas as pd

    codes: Ints = np.zeros((1, 1), np.int64)
    labels = [""]
    for values in columns:
        if ordered := isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
            values = pd.Categorical(values)
        else:
            values = _objects(values)
        if used is not None and values.shape not in (used.shape, used.shape[1:]):
            rows = used.shape[1]
            raise InputError(f"{parameter} has labels of shape {values.shape} for {rows} rows")
        own, found = pd.factorize(values if ordered else values.ravel(), sort=ordered)
        own, texts = (
            own.reshape(-1, values.shape[-1]),
            [label_text(label) for label in found.tolist()],
        )
        crossed = np.where((own < 0) | (codes < 0), -1, codes * len(texts) + own)
        if used is not None:  # A label with no usable row makes no group.
            crossed = np.where(used if len(crossed) > 1 else used.any(0), crossed, -1)
        if len(labels) == 1 and (crossed >= 0).all() and not ordered:
            codes, kept = crossed, np.arange(-1, len(texts))
        else:
            places, kept = pd.factorize(np.append(-1, crossed), sort=True)
            codes = places[1:].reshape(crossed.shape) - 1
        pairs = (divmod(code, len(texts)) for code in kept[1:].tolist())
        labels = [f"{labels[before]},{texts[new]}" for before, new in pairs]
    names = tuple(label[1:] for label in labels)
    if used is not None and not 0 < len(names) <= MAX_GROUPS:
        raise InputError(f"{parameter} needs from 1 to {MAX_GROUPS:,} labels, not {len(names):,}")
    if used is not None and len(set(names)) < len(names):
        raise InputError(
            f"two different labels of {parameter} are written alike, such as 1 and '1'"
        )
    return np.where(codes < 0, np.nan, codes), names
