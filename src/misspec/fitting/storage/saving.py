"""`Fit.save`. docs/reports.md describes the format."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from misspec import __version__
from misspec.arrays import Floats
from misspec.covariance.newey_west import HAC
from misspec.covariance.resampling import Bootstrap
from misspec.fitting.presentation.export import as_dict, plain_values
from misspec.fitting.shaped_fit import ShapedFit
from misspec.fitting.storage.model_steps import steps_of
from misspec.io.output import check_target, json_text, replacing
from misspec.models.formula import Formula
from misspec.models.grouping import GroupedModel
from misspec.models.inputs import Inputs
from misspec.weights.published import LongAdaptive, LongGrouped
from misspec.weights.weighting import FitSample

FORMAT, SAVED_VERSION = "misspec fit", 2
OPTION_CLASSES = {each.__name__: each for each in (HAC, Bootstrap, LongAdaptive, LongGrouped)}
_OPENING = json_text({"format": FORMAT})[:-1].encode()


def check_save(path: Path) -> None:
    """A saved fit replaces another, and no other file."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(_OPENING)) == _OPENING

    check_target(path, (), is_ours)


def save(fit: ShapedFit, path: str | os.PathLike[str]) -> None:
    check_save(Path(path))
    stack, flat = fit.stack, fit.plain
    document = {
        "format": FORMAT,
        "format_version": SAVED_VERSION,
        "misspec": __version__,
        "results": as_dict(flat, "profile"),
        "stack": stack and {"shape": stack.shape, "dims": stack.dims, "coords": _coords(fit)},
        "model": _model(flat),
        "data": _data(flat),
        "options": _options(flat),
    }
    with replacing(Path(path)) as draft:
        draft.write_text(json_text(document), encoding="utf-8")


def _coords(fit: ShapedFit) -> dict[str, Any]:
    assert fit.stack is not None
    own = {
        dim: np.asarray(fit.stack.coords[dim]) for dim in fit.stack.dims if dim in fit.stack.coords
    }
    return {
        dim: {
            "dtype": "str" if v.dtype.kind in "OUS" else v.dtype.name,
            "values": v.astype(str).tolist(),
        }
        for dim, v in own.items()
    }


def _model(fit: ShapedFit) -> dict[str, Any]:
    model, inputs, per = fit.model, fit.blocks[0].sample.problems.inputs, {}
    if isinstance(model, GroupedModel):
        slots = zip(model.base.names, model.slots, strict=True)
        per = {name: inputs.names[slot.column] for name, slot in slots if slot.column is not None}
        model = model.base
    formula = model.current
    return {
        "response": fit.response,
        "steps": steps_of(formula, inputs.names) if isinstance(formula, Formula) else None,
        "per": per,
        "fixed": fit.parameters.fixed,
        "lower": plain_values(fit.parameters.lower),
        "upper": plain_values(fit.parameters.upper),
    }


def _data(fit: ShapedFit) -> dict[str, Any]:
    """Arrays have an axis of fits, of length 1 if the fits share them. A dropped row has no y."""
    samples = [block.sample for block in fit.blocks]
    first, inputs = samples[0], samples[0].problems.inputs

    def rows(parts: list[Any]) -> Any:
        if parts[0] is None:
            return None
        whole = np.concatenate(parts, axis=-2)
        return plain_values(whole[..., :1, :] if (whole == whole[..., :1, :]).all() else whole)

    def columns(parts: list[Inputs | None]) -> Any:
        return rows([each and each.columns for each in parts[: 1 if inputs.shared else None]])

    y = [np.where(each.problems.present, each.problems.y, np.nan) for each in samples]
    stated = [_stated_sigma(block.sample, block.weighted.sigma is not None) for block in fit.blocks]
    matrix = first.covariance_matrix
    return {
        "inputs": inputs.names,
        "layout": "mapping" if inputs.layout == "frame" else inputs.layout,
        "labels": {name: asdict(labelling) for name, labelling in inputs.labels.items()},
        "x": columns([each.problems.inputs for each in samples]),
        "y": plain_values(np.concatenate(y)),
        "sigma": rows(stated) if matrix is None else None,
        "sigma_matrix": None if matrix is None else plain_values(matrix),
        "x_sigma": rows([each.x_sigma for each in samples]),
        "groups": rows([each.groups for each in samples]),
        "setpoints": columns([each.setpoints for each in samples]),
    }


def _stated_sigma(sample: FitSample, replaced: bool) -> Floats | None:
    return sample.stated_sigma if replaced else sample.sigma


def _options(fit: ShapedFit) -> dict[str, Any]:
    options = fit.options
    return {
        "weights": _method(options.weights),
        "covariance": _method(options.covariance),
        "loss": options.loss,
        "seed": int(options.seed),
    }


def _method(method: Any) -> str | dict[str, ArrayLike] | None:
    """A method of the user's own has no form in a file."""
    if isinstance(method, str):
        return method
    if type(method) not in OPTION_CLASSES.values():
        return None
    settings = {name: plain_values(value) for name, value in asdict(method).items()}
    return {"name": type(method).__name__, **settings}
