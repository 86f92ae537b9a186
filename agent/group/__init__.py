"""The devices that hold the same group file: finding them, and talking to them over mutual TLS."""
