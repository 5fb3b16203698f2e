"""Fits of an offset for each band and a few harmonics, at every frequency of a grid."""

from misspec.periods.scans.harmonics.scores import RidgeEvidence, ridge_fits, scan_power

__all__ = ["RidgeEvidence", "ridge_fits", "scan_power"]
