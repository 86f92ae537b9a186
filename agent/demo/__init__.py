"""`rat-agent demo`: a broker, a controller and a few agents, all on loopback."""
