"""Light curves from tables, by the names and flags that surveys use."""
