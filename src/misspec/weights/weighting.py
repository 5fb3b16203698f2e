"""What a weighting rule receives and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Bools, Floats, Ints, Objects, Strings, Subset
from misspec.errors import InputError
from misspec.models.inputs import Inputs
from misspec.runtime.records import record
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import Search, descend, solve
from misspec.weights.losses import Loss
from misspec.weights.variance_law import VarianceLaw

Design = Literal["random", "fixed", "jittered"]
Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class WeightRule:
    """How a problem was weighted: its name in results, and the words that follow "Weights:"."""

    name: str
    description: str
    equal: bool = False


def names_of(methods: Objects) -> Strings:
    return np.array([method.name for method in methods])


@record
class FitSample:
    """The data of a batch. `problems` has equal weights, and `sigma` is 1 in missing rows."""

    problems: Problems
    start: Floats
    search: Search
    design: Design = "random"
    sigma: Floats | None = None
    groups: Ints | None = None
    setpoints: Inputs | None = None
    loss: Loss | None = None
    x_sigma: Floats | None = None  # (inputs, m, n)
    covariance_matrix: Floats | None = None  # (n, n), whose diagonal is sigma^2.
    stated_sigma: Floats | None = None  # The user's, where the weights have replaced `sigma`.
    sigma_law: VarianceLaw | None = None  # Where some sigma was computed from y.

    def take(self, which: Subset) -> "FitSample":
        return replace(
            self,
            problems=self.problems.take(which),
            start=self.start[which],
            sigma=_taken(self.sigma, which),
            stated_sigma=_taken(self.stated_sigma, which),
            groups=_taken(self.groups, which),
            setpoints=self.setpoints and self.setpoints.take(which),
            x_sigma=None if self.x_sigma is None else self.x_sigma[:, which],
            sigma_law=self.sigma_law and self.sigma_law.take(which),
        )

    def required_sigma(self, purpose: str) -> Floats:
        if self.sigma is None:
            raise InputError(f"{purpose} needs sigma, the standard deviation of each y")
        return self.sigma

    def required_groups(self, purpose: str) -> Ints:
        if self.groups is None:
            raise InputError(f"{purpose} needs groups, a label for each row")
        return self.groups


def _taken(values: NDArray[Scalar] | None, which: Subset) -> NDArray[Scalar] | None:
    return None if values is None else values[which]


class Feedback(NamedTuple):
    """Weights that move with the parameters take the rows' sum of scale v v' from the Hessian."""

    vectors: Floats | None  # (p, m, n), or None for the rows of the weighted Jacobian.
    scales: Floats  # (m, n)

    def take(self, which: Subset) -> "Feedback":
        return Feedback(
            None if self.vectors is None else self.vectors[:, which], self.scales[which]
        )


@record
class Weighted:
    """A block solved under its final weights, and for each problem the rule that chose them."""

    problems: Problems
    solution: Solution
    rule: Objects  # A WeightRule each.
    delta: Floats
    # Each row's weight had it been left out, relative to its own, where weights follow from y.
    left_out: Floats | None = None
    feedback: tuple[Feedback, ...] = ()
    # y less the fitted curve, zero in missing rows, where `problems` is not in the data's terms.
    residuals: Floats | None = None
    law: VarianceLaw | None = None
    noise_variance: Floats | None = None  # Of y alone, where the inputs have errors too.
    sigma: Floats | None = None  # What the weights took for sigma, in place of the sample's.
    trust: Floats | None = None  # A loss's factor on each weight.
    set_aside: Bools | None = None

    def take(self, which: Subset) -> "Weighted":
        return Weighted(
            self.problems.take(which),
            self.solution.take(which),
            self.rule[which],
            self.delta[which],
            left_out=_taken(self.left_out, which),
            feedback=tuple(each.take(which) for each in self.feedback),
            residuals=_taken(self.residuals, which),
            law=self.law and self.law.take(which),
            noise_variance=_taken(self.noise_variance, which),
            sigma=_taken(self.sigma, which),
            trust=_taken(self.trust, which),
            set_aside=_taken(self.set_aside, which),
        )

    def put(self, which: Subset, other: "Weighted") -> None:
        """Replace some problems by the same ones solved under plain, constant weights."""
        self.problems.root_weights[which] = other.problems.roots
        self.solution.put(which, other.solution)
        self.rule[which], self.delta[which] = other.rule, other.delta
        if self.left_out is not None:
            self.left_out[which] = 1.0
        if self.residuals is not None:
            self.residuals[which] = residuals_of(other.problems, other.solution.params)

    def refitted(
        self,
        weights: Floats,
        rule: WeightRule,
        delta: Floats | None = None,
        left_out: Floats | None = None,
    ) -> "Weighted":
        problems = self.problems.weighted(weights)
        solution = descend(problems, self.solution.params)
        rules = np.full(len(problems), rule)
        return Weighted(problems, solution, rules, self.delta if delta is None else delta, left_out)


@dataclass(frozen=True)
class NoiseModel:
    """What a weighting takes the variances to be: `absolute`, or known only up to a factor."""

    law: VarianceLaw
    rule: WeightRule
    absolute: bool
    steady_rule: WeightRule | None = None  # For the problems whose law does not vary, if another.


class Weighting(ABC):
    # Whether a sigma that was computed from y is harmless, and so may be zero for a count of zero.
    replaces_sigma = False

    @abstractmethod
    def fit(self, sample: FitSample) -> Weighted:
        """Choose the weights and solve under them."""

    def uses_groups(self, *, has_sigma: bool) -> bool:
        return False

    def noise_model(self, sample: FitSample) -> NoiseModel:
        """For a fit with a loss or with errors in x, which finds its weights as it goes."""
        raise InputError(
            "loss and x_sigma go with the weights 'auto', 'equal', 'inverse-variance', 'counts', "
            "'proportional' and 'power'"
        )


class Equal(Weighting):
    rule = WeightRule("equal", "equal", equal=True)

    def fit(self, sample: FitSample) -> Weighted:
        return solved(sample, sample.problems, self.rule, np.nan)

    def noise_model(self, sample: FitSample) -> NoiseModel:
        law = VarianceLaw.of(sample.problems.y, sample.problems.present, constant=1.0)
        return NoiseModel(law, self.rule, absolute=False)


class InverseVariance(Weighting):
    rule = WeightRule("inverse-variance", "1/sigma^2")

    def fit(self, sample: FitSample) -> Weighted:
        sigma = sample.required_sigma("inverse-variance weighting")
        return solved(
            sample,
            replace(sample.problems, root_weights=sample.problems.roots / sigma),
            self.rule,
            0.0,
        )

    def noise_model(self, sample: FitSample) -> NoiseModel:
        variance = sample.required_sigma("inverse-variance weighting") ** 2
        law = VarianceLaw.of(sample.problems.y, sample.problems.present, constant=variance)
        return NoiseModel(law, self.rule, absolute=True)


def solved(sample: FitSample, problems: Problems, rule: WeightRule, delta: float) -> Weighted:
    solution = solve(problems, sample.start, sample.search)
    size = len(solution.rss)
    return Weighted(problems, solution, np.array(rule).repeat(size), np.array(delta).repeat(size))


def with_variances(problems: Problems, variances: Floats) -> Problems:
    """Equally weighted problems under weights of 1/variances, which are positive in every row."""
    roots = np.sqrt(variances)
    np.divide(problems.root_weights if problems.root_weights.size else 1.0, roots, out=roots)
    model, inputs, y = problems.model, problems.inputs, problems.y
    return Problems(model, inputs, y, roots, problems.lower, problems.upper)


def residuals_of(problems: Problems, params: Floats) -> Floats:
    """y less the model, without weights, and zero in missing rows."""
    fitted = problems.model.evaluate(params, problems.inputs)[0]
    return np.where(problems.present, problems.y - fitted, 0.0)


def group_totals(values: Floats, groups: Ints) -> Floats:
    """For each row of (m, n), the sum of `values` over its group in its own problem."""
    cells = groups + np.arange(len(groups))[:, None] * (groups.max() + 1)
    return np.bincount(cells.ravel(), values.ravel())[cells]
