"""The web page that shows a live simulation, and real devices that report to the broker."""
