"""`Fit.diagnose`: each check as a statistic, a p-value and a sentence of advice."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from math import prod
from typing import TYPE_CHECKING, cast

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Objects, Strings
from misspec.fitting.block import Block
from misspec.fitting.diagnostics import checks
from misspec.fitting.fitted_model import FittedModel
from misspec.report.digits import chance, plain
from misspec.report.phrases import counted
from misspec.report.sections import Section, TextTable
from misspec.report.shown import Summarised
from misspec.solve.status import Status

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.05


@dataclass(frozen=True)
class Check:
    """`flagged` means a p-value under 0.05 or, where there is none, a statistic past its limit."""

    statistic: Floats
    pvalue: Floats
    flagged: Bools
    advice: Objects


@dataclass(frozen=True)
class _Rule:
    compute: Callable[[Block], Floats]
    calm: str
    advice: str
    limit: float = np.inf
    applies: Callable[[Block], bool] = lambda block: True
    only_if_tested: bool = False  # Left out where no fit gives it a p-value.
    # The row or parameter (m,) that the advice points to.
    culprit: Callable[[Block], Ints | Strings] | None = None


def _has_sigma(block: Block) -> bool:
    return block.sample.sigma is not None


_RULES = {
    "lack_of_fit": _Rule(
        checks.lack_of_fit,
        "The residuals show no pattern.",
        "The residuals follow a pattern: read the fit as an approximation, or extend the model.",
    ),
    "correlation": _Rule(
        checks.correlation,
        "Successive residuals look independent.",
        "Successive residuals are alike. Unless that is misfit alone, the errors must be 'serial'.",
    ),
    "shared_errors": _Rule(
        checks.shared_errors,
        "Rows of one group or input share no error that shows.",
        "Rows of one group or input miss together: they share an error, or the model misses.",
        only_if_tested=True,
    ),
    "uneven_noise": _Rule(
        checks.uneven_noise,
        "The weighted residuals are about equally large throughout.",
        "The residuals' size changes with the inputs: keep robust errors, and weight if you can.",
    ),
    "sigma_depends_on_inputs": _Rule(
        checks.sigma_depends_on_inputs,
        "Sigma shows no trend with the inputs.",
        "Sigma changes with the inputs: if the model is wrong, weights change what it estimates.",
        applies=_has_sigma,
    ),
    "sigma_misreported": _Rule(
        checks.sigma_misreported,
        "The noise is about as large as sigma says.",
        "The noise is {statistic:.2g} times sigma: check sigma, and avoid errors that trust it.",
        applies=_has_sigma,
    ),
    "outliers": _Rule(
        checks.outliers,
        "No residual stands out.",
        "Row {culprit} (counting from 0) lies {statistic:.3g} deviations off the curve: check it.",
        culprit=lambda block: checks.studentized(block).argmax(-1),
    ),
    "leverage": _Rule(
        checks.leverage,
        "No single row decides the fit.",
        "Row {culprit} (counting from 0) largely decides its own fitted value: add data near it.",
        limit=0.5,
        culprit=lambda block: block.local.leverage.argmax(-1),
    ),
    "identifiability": _Rule(
        checks.identifiability,
        "The data tell the parameters apart.",
        "The others can nearly stand in for {culprit}: centre the inputs, or fix one if known.",
        limit=1e3,
        culprit=lambda block: np.take(
            block.sample.problems.model.names, checks.inflation(block).argmax(-1)
        ),
    ),
}


class Diagnosis(Mapping[str, Check], Summarised):
    """The checks by name, as keys and as attributes. Some need sigma, groups or replicates."""

    def __init__(self, found: dict[str, Check]) -> None:
        self._checks = found
        vars(self).update(found)

    def __getitem__(self, name: str) -> Check:
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each check and, in a batch, for each fit."""
        import pandas as pd

        frames = {
            name: pd.DataFrame({key: np.ravel(value) for key, value in asdict(check).items()})
            for name, check in self.items()
        }
        frame = pd.concat(frames, names=["check", "fit"])
        return frame if np.ndim(self["outliers"].pvalue) else frame.droplevel("fit")

    def section(self) -> Section:
        """A line for each check, with the flagged ones marked."""
        named = {name.replace("_", " "): check for name, check in self.items()}
        if shape := np.shape(self["outliers"].flagged):
            counts = [
                (name, f"{check.flagged.sum():,}", f"{check.flagged.mean():.1%}")
                for name, check in named.items()
            ]
            table = TextTable(("check", "flagged", "share"), "<>>", counts)
            note = "A test at the 5% level also flags about 5% of sound fits."
            return Section(f"Checks of {counted(prod(shape), 'fit')}", table=table, notes=[note])
        rows = [
            (name, plain(float(check.statistic), 3), chance(float(check.pvalue)), str(check.advice))
            for name, check in named.items()
        ]
        marked = frozenset(k for k, check in enumerate(named.values()) if check.flagged)
        table = TextTable(("check", "statistic", "p-value", "reading"), "<>><", rows, marked)
        return Section(f"Checks: {len(marked)} of {len(rows)} flagged", table=table)

    def __repr__(self) -> str:
        return self.summary()


def diagnose(fit: FittedModel) -> Diagnosis:
    found = {}
    for name, rule in _RULES.items():
        if any(map(rule.applies, fit.blocks)):
            check = _run(fit, rule)
            if not (rule.only_if_tested and np.isnan(check.pvalue).all()):
                found[name] = check
    return Diagnosis(found)


def _run(fit: FittedModel, rule: _Rule) -> Check:
    statistic, pvalue = fit.gather(
        lambda block: np.where(block.status < Status.NOT_CONVERGED, rule.compute(block), np.nan), 1
    )
    flagged = (pvalue < LEVEL) | (statistic > rule.limit)
    culprit = fit.gather(rule.culprit) if rule.culprit else ""
    untested = np.isnan(pvalue if np.isinf(rule.limit) else statistic)

    def advise(flagged: bool, untested: bool, statistic: float, culprit: object) -> str:
        if untested:
            return "This fit leaves too little to check."
        return rule.advice.format(statistic=statistic, culprit=culprit) if flagged else rule.calm

    with np.errstate(invalid="ignore"):
        advice = np.frompyfunc(advise, 4, 1)(flagged, untested, statistic, culprit)
    return Check(statistic, pvalue, flagged, cast(Objects, advice))
