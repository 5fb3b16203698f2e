"""The result of `fit` and `fit_many`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from misspec.fitting.diagnostics.diagnosis import Diagnosis, diagnose
from misspec.fitting.intervals.inference import Method
from misspec.fitting.presentation import export, fit_notes, fit_panels
from misspec.fitting.presentation.fit_summary import correlation_sections, fit_section
from misspec.fitting.shaped_fit import ShapedFit
from misspec.fitting.storage import saving
from misspec.report.panels import Panel, Sheet
from misspec.report.sections import Section
from misspec.report.shown import Illustrated

if TYPE_CHECKING:
    import pandas as pd
    import xarray


class Fit(ShapedFit, Illustrated):
    """One fit or, with a leading axis on everything, a batch; `fits[i]` picks one of a batch.

    What is an array over a batch is a NumPy scalar for one fit. A stack has its own leading axes.
    With a complex y, each real and each imaginary part counts as a point, and has its own error.

    Attributes
    ----------
    names, params, stderr, cov
        The parameters in order. A fixed one has error 0, one at a bound NaN, and one that the
        data cannot pin down infinity.
    status
        "ok", or the name of the trouble, which `notes` explains.
    weights, covariance
        The names of the methods that were used.
    delta
        The variance that adaptive weights add to sigma^2; NaN where none was estimated.
    n_points, n_dropped, dof, rss, chi2
        `rss` is unweighted; `chi2` is weighted by 1/sigma^2, and NaN without sigma.
    r_squared, correlation
        The share of y's variance that the curve accounts for, unweighted; and `cov` scaled.
    x, y, sigma, fitted, residuals
        The data (`x` by name) and the fit, with NaN for the residuals of dropped rows.
    """

    def diagnose(self) -> Diagnosis:
        """Checks of the model, the noise, sigma, single rows and the parameters."""
        return diagnose(self)

    def notes(self) -> list[str]:
        """Sentences on the trouble, the weights, the error bars and what they are about."""
        return fit_notes.notes(self.plain)

    def to_dict(self, method: Method = "profile") -> Any:
        """Plain values for JSON, with None for what is not finite. A batch gives a list."""
        return export.as_dict(self.plain, method)

    def to_frame(self, method: Method = "profile") -> "pd.DataFrame":
        """A row for each parameter or, for a batch, for each fit."""
        return export.as_frame(self.plain, method, self.stack)

    def to_xarray(self, method: Method = "profile") -> "xarray.Dataset":
        """The columns of `to_frame` for a batch, each in the shape of the stack."""
        return export.as_dataset(self.plain, method, self.stack)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and its data as JSON, for `load_fit`. It replaces only a saved fit."""
        saving.save(self, path)

    def section(self, method: Method = "profile") -> Section:
        return fit_section(self.plain, method)

    def appendices(self) -> list[Section]:
        return [*correlation_sections(self.plain), self.diagnose().section()]

    def sheet(self) -> Sheet:
        return fit_panels.sheet(self.plain)

    def curve_panel(self, level: float) -> Panel:
        return fit_panels.curve(self.plain, level)

    def residual_panel(self) -> Panel:
        return fit_panels.residuals(self.plain)

    def region_panel(self, names: Sequence[str] | None, levels: Sequence[float]) -> Panel:
        return fit_panels.region(self.plain, names, levels)

    def __repr__(self) -> str:
        return self.summary()
