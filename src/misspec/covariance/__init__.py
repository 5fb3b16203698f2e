"""Covariances of the parameters: one bread, and a meat for each estimator."""

from misspec.covariance.sandwich import stderr_at_solution

__all__ = ["stderr_at_solution"]
