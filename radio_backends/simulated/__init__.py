"""A radio in the world of `rat-controller serve`."""
