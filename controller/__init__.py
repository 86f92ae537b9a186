"""The testbed: simulated worlds, comparisons and the `rat-controller` command."""
