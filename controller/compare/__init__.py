"""Policies side by side on identical worlds, in virtual time."""
