"""What a weighting rule receives and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from misspec.arrays import Floats, Ints, Objects, Strings, Subset
from misspec.errors import InputError
from misspec.models.inputs import Inputs
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import Search, descend, solve

Design = Literal["random", "fixed", "jittered"]


@dataclass(frozen=True)
class WeightRule:
    """How a problem was weighted: its name in results, and the words that follow "Weights:"."""

    name: str
    description: str
    equal: bool = False


def names_of(methods: Objects) -> Strings:
    return np.array([method.name for method in methods])


@dataclass(frozen=True)
class FitSample:
    """The data of a batch. `problems` has equal weights, and `sigma` is 1 in missing rows."""

    problems: Problems
    start: Floats
    search: Search
    design: Design = "random"
    sigma: Floats | None = None
    groups: Ints | None = None
    setpoints: Inputs | None = None

    def take(self, which: Subset) -> "FitSample":
        return FitSample(
            self.problems.take(which),
            self.start[which],
            self.search,
            self.design,
            None if self.sigma is None else self.sigma[which],
            None if self.groups is None else self.groups[which],
            None if self.setpoints is None else self.setpoints.take(which),
        )

    def required_sigma(self, purpose: str) -> Floats:
        if self.sigma is None:
            raise InputError(f"{purpose} needs sigma, the standard deviation of each y")
        return self.sigma

    def required_groups(self, purpose: str) -> Ints:
        if self.groups is None:
            raise InputError(f"{purpose} needs groups, a label for each row")
        return self.groups


@dataclass(frozen=True)
class Weighted:
    """A block solved under its final weights, and for each problem the rule that chose them."""

    problems: Problems
    solution: Solution
    rule: Objects  # A WeightRule each.
    delta: Floats
    # Each row's weight had it been left out, relative to its own, where weights follow from y.
    left_out: Floats | None = None

    def take(self, which: Subset) -> "Weighted":
        return Weighted(
            self.problems.take(which),
            self.solution.take(which),
            self.rule[which],
            self.delta[which],
            None if self.left_out is None else self.left_out[which],
        )

    def put(self, which: Subset, other: "Weighted") -> None:
        self.problems.root_weights[which] = other.problems.roots
        self.solution.put(which, other.solution)
        self.rule[which], self.delta[which] = other.rule, other.delta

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


class Weighting(ABC):
    @abstractmethod
    def fit(self, sample: FitSample) -> Weighted:
        """Choose the weights and solve under them."""

    def uses_groups(self, *, has_sigma: bool) -> bool:
        return False


class Equal(Weighting):
    rule = WeightRule("equal", "equal", equal=True)

    def fit(self, sample: FitSample) -> Weighted:
        return solved(sample, sample.problems, self.rule, np.nan)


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


def solved(sample: FitSample, problems: Problems, rule: WeightRule, delta: float) -> Weighted:
    solution = solve(problems, sample.start, sample.search)
    size = len(problems)
    return Weighted(problems, solution, np.full(size, rule), np.full(size, delta))


def group_totals(values: Floats, groups: Ints) -> Floats:
    """For each row of (m, n), the sum of `values` over its group in its own problem."""
    cells = groups + np.arange(len(groups))[:, None] * (groups.max() + 1)
    return np.bincount(cells.ravel(), values.ravel())[cells]
