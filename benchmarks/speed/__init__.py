"""Each job timed beside its peers. A group is a module here with a `cases()` generator."""
