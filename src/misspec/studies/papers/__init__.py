"""Every table and figure of Rivals and Personnaz and of Long, recomputed."""
