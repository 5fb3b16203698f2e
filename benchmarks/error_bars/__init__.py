"""How often error bars cover and tests reject, by simulation with known truth."""
