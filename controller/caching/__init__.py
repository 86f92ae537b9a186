"""Replaying requests on simulated devices, to compare caching policies."""
