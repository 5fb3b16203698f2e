"""Every table and figure of Rivals and Personnaz (2003) and of Long (2017), recomputed."""
