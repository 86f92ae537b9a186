"""The daemon: its loop, policies, cache and the `rat-agent` command."""
