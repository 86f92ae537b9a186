"""Which items one device keeps, and hands to whom. No I/O: the simulator and the real cache both run it."""
