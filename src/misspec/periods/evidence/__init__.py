"""The evidence for one shape near one frequency, against a background."""
