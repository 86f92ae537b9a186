"""Access points as links: read over nl80211, joined through whatever owns the radio."""
