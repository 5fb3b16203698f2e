"""`load_fit`."""

import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from misspec import __version__
from misspec.covariance.estimator import Estimator
from misspec.errors import FitWarning, InputError
from misspec.fitting.api import fit, fit_many
from misspec.fitting.arguments.fit_options import Function
from misspec.fitting.arguments.stacks import Stack
from misspec.fitting.fit_result import Fit
from misspec.fitting.storage.model_steps import formula_of
from misspec.fitting.storage.saving import OPTION_CLASSES, SAVED_VERSION
from misspec.fitting.storage.stored_fit import StoredFit
from misspec.models.base import Model
from misspec.models.grouping import GroupedModel
from misspec.models.inputs import Inputs, Labelling
from misspec.models.parser import split_name
from misspec.models.tracing import model_of
from misspec.weights.weighting import Weighting

_SAME = 0.01  # In standard errors: a greater change of an estimate or of its error is reported.


def load_fit(
    path: str | os.PathLike[str],
    *,
    model: Function | None = None,
    weights: Weighting | None = None,
    covariance: Estimator | None = None,
    refit: bool = True,
) -> Fit | StoredFit:
    """Read a file of `Fit.save`, or the JSON of `Fit.to_dict` or of ``misspec fit --json``.

    A saved fit comes back as a whole `Fit`, rebuilt from its data at its stored solution. A file
    holds no code, so pass `model` again if it was a function that could not be recorded, and
    `weights` or `covariance` if they were of your own class.

    Without those, or without data, or with ``refit=False``, the result is a `StoredFit`: every
    stored number, and the curve of an expression.
    """
    try:
        document = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        version = (document[0] if isinstance(document, list) else document)["format_version"]
        if version > SAVED_VERSION:
            raise InputError(f"its format {version} needs a newer release than {__version__}")
        stored = StoredFit(document if version == 1 else document["results"])
        if version == 1 or not refit:
            return stored
        rebuilt = _rebuilt(document, stored, model, {"weights": weights, "covariance": covariance})
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"cannot load a fit from {str(path)!r}: {cause}") from error
    if rebuilt is None:
        return stored
    if not _agree(rebuilt.plain, stored):
        warnings.warn(
            f"The rebuilt fit differs from the one that misspec {document['misspec']} saved. "
            "refit=False gives the stored numbers.",
            FitWarning,
            stacklevel=2,
        )
    return rebuilt


def _rebuilt(
    document: dict[str, Any], stored: StoredFit, function: Function | None, own: dict[str, Any]
) -> Fit | None:
    saved, data, options = document["model"], document["data"], document["options"]
    methods = {name: given or _method(options[name]) for name, given in own.items()}
    if not (function or saved["steps"]) or None in methods.values() or data["layout"] == "foreign":
        return None
    labels = {
        k: Labelling(tuple(v["sources"]), tuple(v["names"])) for k, v in data["labels"].items()
    }
    inputs = Inputs(
        tuple(data["inputs"]), np.array(data["x"], float), data["layout"], labels=labels
    )

    def rows(key: str) -> Any:
        """With no axis of fits where they all share it."""
        if data[key] is None:
            return None
        values = np.array(data[key], float)
        return values[..., 0, :] if values.shape[-2] == 1 else values

    free = [name for name in stored.names if name not in saved["fixed"]]
    bounds = dict(zip(free, zip(saved["lower"], saved["upper"], strict=True), strict=True))
    start = dict(zip(stored.names, stored.params.T, strict=True))
    setpoints = data["setpoints"] and replace(inputs, columns=np.array(data["setpoints"], float))
    y = np.array(data["y"], float)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        found = (fit_many if stored.is_batch else fit)(
            _model(saved, stored, inputs, function),
            inputs,
            y if stored.is_batch else y[0],
            rows("sigma")
            if data["sigma_matrix"] is None
            else np.array(data["sigma_matrix"], float),
            start=start,
            bounds=bounds,
            fixed=saved["fixed"],
            inputs=setpoints or stored.inputs,
            groups=rows("groups"),
            loss=options["loss"],
            x_sigma=data["x_sigma"] and dict(zip(inputs.names, rows("x_sigma"), strict=True)),
            restarts=0,
            seed=options["seed"],
            **methods,
        )
    found.response = str(saved["response"])
    return found.in_stack(document["stack"] and _stack(document["stack"]))


def _model(
    saved: dict[str, Any], stored: StoredFit, inputs: Inputs, function: Function | None
) -> Model:
    per, count = saved["per"], len(inputs.names) - len(inputs.labels)
    stems = (split_name(name)[0] for name in stored.names)
    names = tuple(
        dict.fromkeys(s if s in per else n for s, n in zip(stems, stored.names, strict=True))
    )
    if function is None:
        base: Model = formula_of(saved["steps"], inputs.names, names, stored.model)
    else:
        own = inputs.first(count, inputs.columns[:count])
        base = model_of(function, names, own, stored.model)
    return GroupedModel.of(base, inputs, per) if per else base


def _method(saved: str | dict[str, Any] | None) -> Any:
    if not isinstance(saved, dict):
        return saved
    settings = dict(saved)
    return OPTION_CLASSES[settings.pop("name")](**settings)


def _stack(saved: dict[str, Any]) -> Stack:
    coords = {dim: np.array(v["values"]).astype(v["dtype"]) for dim, v in saved["coords"].items()}
    return Stack(tuple(saved["shape"]), tuple(saved["dims"]), coords)


def _agree(rebuilt: Fit, stored: StoredFit) -> bool:
    with np.errstate(invalid="ignore"):
        changes = np.abs([rebuilt.params - stored.params, rebuilt.stderr - stored.stderr])
        return not (changes > _SAME * stored.stderr + 1e-12 * np.abs(stored.params)).any()
