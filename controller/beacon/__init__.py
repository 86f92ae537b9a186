"""The load of a real Linux access point or gateway, for the agents that could use it."""
