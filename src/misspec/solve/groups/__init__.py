"""Problems in which some parameters take a value for each label."""
