"""What the user passes to a fit, checked and turned into arrays and records."""
