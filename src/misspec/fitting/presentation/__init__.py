"""What is said, drawn and exported of a fit, as plain records."""
