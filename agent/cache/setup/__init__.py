"""`rat-agent cache setup`: asks a tool for its upstream, and points the tool at the local port."""
