"""Random faults in real daemons, and what must hold all the same."""
