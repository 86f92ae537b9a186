"""Scores policies on recorded traces."""
