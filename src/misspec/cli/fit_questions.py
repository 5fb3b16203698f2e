"""`misspec fit`: what is asked of each finished fit, and the answers as rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from misspec.arrays import Ints
from misspec.errors import InputError
from misspec.fitting.fit_result import Fit
from misspec.fitting.intervals.estimates import Estimate
from misspec.fitting.intervals.inference import Method


class Answer(NamedTuple):
    """One quantity of one fit, with its 95% interval. The fields are the columns of the output."""

    parameter: str
    value: float
    stderr: float
    lower: float
    upper: float
    status: str
    pvalue: float = np.nan


@dataclass(frozen=True)
class Answers:
    """The answers of many fits, as a column for each field. `fit` numbers each row's own."""

    fit: Ints
    columns: dict[str, np.ndarray]

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """In the order of the fits, and for each in the order of the parts."""
        if not (parts := [part for part in parts if len(part.fit)]):
            return cls(np.empty(0, np.int64), dict.fromkeys(Answer._fields, np.empty(0, object)))
        fit = np.concatenate([part.fit for part in parts])
        order = fit.argsort(kind="stable")
        columns = {
            name: np.concatenate([part.columns[name] for part in parts])[order]
            for name in Answer._fields
        }
        return cls(fit[order], columns)

    def rows(self) -> list[Answer]:
        return list(map(Answer, *(column.tolist() for column in self.columns.values())))


@dataclass(frozen=True)
class Questions:
    """`derived` has each expression and its value under the null; the rest is for `Fit.invert`."""

    method: Method
    derived: Sequence[tuple[str, float]] = ()
    readings: Sequence[float] = ()
    sigma: float | None = None
    replicates: int = 1
    at: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.readings and (self.sigma is not None or self.replicates > 1 or self.at):
            raise InputError("--reading-sigma, --mean-of and --at describe the values of --invert")

    def columns(self, answers: Answers) -> dict[str, np.ndarray]:
        """Those that are printed."""
        return {k: values for k, values in answers.columns.items() if self.derived or k != "pvalue"}

    def parameters(self, fits: Fit) -> Answers:
        """For each fit, an answer for each parameter."""
        lower, upper = np.moveaxis(fits.conf_int(method=self.method), -1, 0)
        every = Estimate(fits.params, fits.stderr, lower, upper)
        return _answers(list(fits.names), every, np.reshape(fits.status, (-1, 1)), np.nan)

    def others(self, fits: Fit) -> Answers:
        """For each fit, an answer for each derived quantity and each reading."""
        return Answers.joined(list(self._others(fits)))

    def _others(self, fits: Fit) -> Iterator[Answers]:
        status = np.reshape(fits.status, (-1, 1))
        for quantity, null in self.derived:
            found = fits.derive(quantity, method=self.method, null=null)
            yield _answers([quantity], found, status, np.reshape(found.pvalue, (-1, 1)))
        if self.readings:
            read = fits.invert(self.readings, self.sigma, replicates=self.replicates, at=self.at)
            (sought,) = fits.x.keys() - self.at.keys()
            names = [f"{sought} at {reading:.10g}" for reading in self.readings]
            yield _answers(names, read, np.where(read.in_range, status, read.status), np.nan)


def _answers(
    names: list[str], found: Estimate, status: np.ndarray, pvalue: np.ndarray | float
) -> Answers:
    numbers = np.reshape([found.value, found.stderr, found.lower, found.upper], (4, -1, len(names)))
    columns = np.broadcast_arrays(np.array(names, object), *numbers, status, pvalue)
    fit = np.arange(numbers.shape[1]).repeat(len(names))
    return Answers(fit, dict(zip(Answer._fields, map(np.ravel, columns), strict=True)))
