"""What ModemManager knows about cellular links."""
