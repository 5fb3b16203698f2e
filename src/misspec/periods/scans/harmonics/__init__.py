"""Fits of an offset for each band and a few harmonics, at every frequency of a grid."""

from misspec.periods.scans.harmonics.scores import ridge_fits, scan_evidence, scan_power

__all__ = ["ridge_fits", "scan_evidence", "scan_power"]
