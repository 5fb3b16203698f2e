"""A study's tallies as tables."""

from typing import TYPE_CHECKING

import numpy as np

from misspec.errors import unknown_choice
from misspec.studies.quantities import Quantities
from misspec.studies.scenario import Scenario
from misspec.studies.tally import Tally

if TYPE_CHECKING:
    import pandas as pd

Method = tuple[str, str]


class StudyTables:
    """The numbers of a `Study`, which documents them."""

    def __init__(
        self,
        scenario: Scenario,
        quantities: Quantities,
        tallies: dict[Method, Tally],
        level: float,
        notes: list[str],
    ) -> None:
        import pandas as pd

        self.scenario, self.quantities, self._tallies = scenario, quantities, tallies
        self.level, self.notes = level, notes
        self.replicates = next(iter(tallies.values())).statuses.total()
        table = pd.concat([pd.DataFrame(self._columns(method)) for method in tallies])
        if not quantities.n_params:
            table = table[table["kind"] != "joint"]
        self.table = table.reset_index(drop=True)
        methods = pd.MultiIndex.from_tuples(tallies, names=["weights", "covariance"])
        counts = pd.DataFrame([tally.statuses for tally in tallies.values()], methods)
        self.statuses = counts.fillna(0).astype(int)

    @property
    def methods(self) -> list[Method]:
        return list(self._tallies)

    def rows(self, weights: str | None = None, covariance: str | None = None) -> "pd.DataFrame":
        """One method's rows of the table, indexed by quantity. By default, the first method's."""
        weights, covariance = self._method(weights, covariance)
        table = self.table
        own = (table["weights"] == weights) & (table["covariance"] == covariance)
        return table[own].set_index("quantity")

    def estimates(self, weights: str | None = None) -> "pd.DataFrame":
        """The estimates of the first replicates, up to 20,000, with a column for each quantity."""
        import pandas as pd

        errors = self._tallies[self._method(weights, None)].errors
        return pd.DataFrame(errors.T + self.quantities.target, columns=self.quantities.labels)

    def _method(self, weights: str | None, covariance: str | None) -> Method:
        chosen = []
        for position, (name, label) in enumerate(
            (("weights", weights), ("covariance", covariance))
        ):
            labels = list(dict.fromkeys(method[position] for method in self._tallies))
            if label is not None and label not in labels:
                raise unknown_choice(name, label, labels)
            chosen.append(labels[0] if label is None else label)
        return chosen[0], chosen[1]

    def _columns(self, method: Method) -> dict[str, object]:
        quantities = self.quantities
        n_params, n_outputs = quantities.n_params, len(quantities.truth)
        with np.errstate(all="ignore"):
            statistics = self._tallies[method].columns(self.level)
        return {
            "weights": method[0],
            "covariance": method[1],
            "quantity": [*quantities.labels, "joint"],
            "kind": ["parameter"] * n_params + ["output"] * n_outputs + ["joint"],
            "target": np.append(quantities.target, np.nan),
            "truth": np.concatenate([np.full(n_params, np.nan), quantities.truth, [np.nan]]),
            **statistics,
        }
