"""A neighbour as a link: IPv4 packets over the group's mutual TLS, and out by the lender's uplink."""
