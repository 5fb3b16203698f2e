"""The numbers that a file holds of a fit, where there is not enough to make the fit again."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints, Objects
from misspec.errors import InputError, unknown_choice
from misspec.fitting.intervals.estimates import Estimate
from misspec.io.values import as_floats, named_columns
from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from misspec.models.parser import names_in
from misspec.report.digits import alike
from misspec.report.phrases import counted
from misspec.report.sections import Alert, Section, TextTable
from misspec.report.shown import Summarised

if TYPE_CHECKING:
    import pandas as pd

_LEVEL = 0.95
_FITS_SHOWN = 100


class StoredFit(Summarised):
    """A fit, or a batch, without its data. The attributes are those of `Fit`, as they were stored.

    A number that was not finite is NaN. `model` is the model's text, and `to_dict` has every key.
    """

    def __init__(self, stored: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        self._stored, self.is_batch = stored, not isinstance(stored, Mapping)
        self._records = [stored] if isinstance(stored, Mapping) else list(stored)
        first = self._records[0]
        self.model, self.inputs = str(first["model"]), str(first["inputs"])
        self.names: Objects = np.array(first["names"], object)
        self.params, self.stderr, self.cov = map(self._floats, ("params", "stderr", "cov"))
        self.rss, self.chi2, self.delta = map(self._floats, ("rss", "chi2", "delta"))
        self.n_points, self.n_dropped, self.dof = map(self._ints, ("n_points", "n_dropped", "dof"))
        self.status, self.weights = self._column("status", object), self._column("weights", object)
        self.covariance = self._column("covariance", object)
        ends = self._floats("conf_int")
        if ends.shape != (*self.params.shape, 2) or self.params.shape[-1:] != self.names.shape:
            raise InputError("its names, estimates and intervals differ in number")
        unlimited = np.isnan(ends) & np.isfinite(self.stderr)[..., None]
        self._ends = np.where(unlimited, [-np.inf, np.inf], ends)

    def conf_int(self, level: float = _LEVEL) -> Floats:
        if level != _LEVEL:
            raise InputError("only the 95% intervals were stored")
        return self._ends.copy()

    def notes(self) -> list[str]:
        return list(self._records[0].get("notes", ()))

    def predict(self, x: Any) -> Estimate:
        """An expression's curve, plus and minus the parameters' widest multiple of its error."""
        used = [name for name in names_in(self.model) if name not in self.names]
        if not set(self.names) <= set(names_in(self.model)):
            raise InputError(
                f"the file does not hold the code of {self.model!r}: load it with model="
            )
        table = named_columns(x) or dict.fromkeys(used[:1], x)
        if missing := [name for name in used if name not in table]:
            raise InputError(f"x lacks the input {missing[0]!r}")
        return self._estimate(self.model, {name: table[name] for name in used})

    def derive(self, quantity: str) -> Estimate:
        """An expression of the parameters, with an interval as in `predict`."""
        if unknown := [name for name in names_in(quantity) if name not in self.names]:
            raise unknown_choice("a parameter's name", unknown[0], self.names)
        return self._estimate(quantity, {})

    def __call__(self, x: Any) -> Floats:
        return self.predict(x).value

    def to_dict(self) -> Any:
        return deepcopy(self._stored)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each parameter and, in a batch, for each fit."""
        import pandas as pd

        values = np.stack([self.params, self.stderr, *np.moveaxis(self._ends, -1, 0)], axis=-1)
        index = pd.MultiIndex.from_product([self._labels, self.names], names=["fit", "parameter"])
        frame = pd.DataFrame(values.reshape(-1, 4), index, ["value", "stderr", "lower", "upper"])
        return frame if self.is_batch else frame.droplevel("fit")

    def section(self) -> Section:
        numbers = np.concatenate([np.stack([self.params, self.stderr], -1), self._ends], -1)
        shown = numbers.reshape(len(self._records), -1, 4)[:_FITS_SHOWN].tolist()
        rows = [
            [*[str(label)] * self.is_batch, name, *alike(values, values[1])]
            for label, fit in zip(self._labels, shown, strict=False)
            for name, values in zip(self.names, fit, strict=True)
        ]
        headings = ["parameter", "estimate", "std. error", "95% lower", "95% upper"]
        table = TextTable(["fit"] * self.is_batch + headings, "<" * self.is_batch + "<>>>>", rows)
        statuses, counts = np.unique(np.array(self.status, str), return_counts=True)
        pairs = zip(statuses.tolist(), counts.tolist(), strict=True)
        alerts = [Alert(name, f"{counted(count, 'fit')}.") for name, count in pairs if name != "ok"]
        title = f"{counted(len(self._records), 'stored fit')} of {self.model}"
        facts = [f"The first {_FITS_SHOWN} are listed."] * (len(self._records) > _FITS_SHOWN)
        return Section(title, facts, alerts, table, self.notes())

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: str | int) -> Any:
        """A parameter's value by name, or one fit of a batch by position."""
        if not isinstance(index, str):
            return StoredFit(self._records[index])
        if index not in self.names:
            raise unknown_choice("a parameter's name", index, self.names)
        return self.params.T[list(self.names).index(index)]

    def __repr__(self) -> str:
        return self.summary()

    @property
    def _labels(self) -> list[object]:
        return [record.get("group", k) for k, record in enumerate(self._records)]

    def _estimate(self, text: str, table: Mapping[str, ArrayLike]) -> Estimate:
        columns = np.broadcast_arrays(*(as_floats(v, name) for name, v in table.items())) or [0.0]
        model = expression_model(text, tuple(table), tuple(self.names))
        inputs = Inputs(tuple(table), np.reshape(columns, (len(columns), 1, -1)))
        with np.errstate(all="ignore"):
            *slopes, value = model.evaluate(np.atleast_2d(self.params), inputs, model.every)
            gradients = np.stack(slopes, axis=-1)
            stderr = np.sqrt(np.vecdot(gradients @ self.cov, gradients))
            multiples = np.diff(self._ends)[..., 0] / (2 * self.stderr)
            margin = np.fmax.reduce(multiples, -1, keepdims=True) * stderr
        shape = (*self.params.shape[:-1], *np.shape(columns[0]))
        return Estimate(*np.reshape([value, stderr, value - margin, value + margin], (4, *shape)))

    def _column(self, key: str, kind: type) -> Any:
        values: np.ndarray = np.array([record[key] for record in self._records], kind)
        return values if self.is_batch else values[0]

    def _floats(self, key: str) -> Floats:
        return self._column(key, float)

    def _ints(self, key: str) -> Ints:
        return self._column(key, int)
