"""Files, tables and array-likes to clean float64 arrays."""
