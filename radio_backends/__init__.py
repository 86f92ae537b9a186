"""The ways a device can be attached to a network, behind one contract."""
