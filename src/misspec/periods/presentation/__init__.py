"""What is said and drawn about a period, as records for `misspec.report`."""
