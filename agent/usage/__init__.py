"""What the device's days were like: the ledger behind `rat-agent report`."""
