"""The result of `study`."""

from typing import TYPE_CHECKING, Any

from misspec.report.sections import Section
from misspec.report.shown import Summarised
from misspec.studies.study_tables import StudyTables
from misspec.studies.study_wording import study_section

if TYPE_CHECKING:
    from misspec.report.drawing import ManyAxes


class Study(StudyTables, Summarised):
    """How each pair of weights and covariance fared.

    Attributes
    ----------
    table
        A pandas DataFrame with a row for each `weights`, `covariance` and `quantity`. `kind` is
        "parameter", "output", or "joint" for the parameters together, whose variances add up.
        Each statistic has its Monte Carlo error in a column that ends in `_mc`.

        - `target` is the right value, and `truth` the real curve, which the model may miss.
        - `bias`, `variance` and `squared_error` are of the estimate.
        - `estimated_variance` and `estimated_variance_sd` are the mean and spread of stderr^2.
        - `coverage` is the share of all replicates whose interval or region holds the target.
        - `width` is the median interval's. `relative_width` divides it by the width of the
          narrowest interval, the same for every replicate, that would reach the level.
        - `failed` counts the replicates with no finite estimate or standard error. Means leave
          them out; in the coverage, a missing interval is a miss.
    statuses
        A DataFrame that counts each method's replicates by their status.
    replicates, level, notes
        As given; and sentences on what was assumed.
    """

    def section(self) -> Section:
        return study_section(self)

    def plot(self, axes: "ManyAxes | None" = None) -> Any:
        """Draw each method's coverage, width and error. Takes and returns Matplotlib axes."""
        from misspec.studies.study_plots import plot_methods

        return plot_methods(self, axes)

    def plot_outputs(self, axes: "ManyAxes | None" = None) -> Any:
        """Draw, along one input, the mean fit, its variance, that estimate's spread and coverage.

        Takes and returns four Matplotlib axes.
        """
        from misspec.studies.study_plots import plot_outputs

        return plot_outputs(self, axes)

    def __repr__(self) -> str:
        return self.summary()
