"""Fits as users meet them: arguments in, results with intervals and diagnostics out."""
