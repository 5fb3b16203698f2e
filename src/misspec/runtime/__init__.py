"""How arithmetic runs: compilation and threads."""
