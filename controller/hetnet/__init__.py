"""The simulated heterogeneous network: LTE cells, Wi-Fi access points and moving devices."""
