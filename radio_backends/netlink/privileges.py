"""What this process may do, and the kernel settings that bear on it."""

from pathlib import Path

NET_ADMIN = 12
GRANT = "run it as root or from the systemd unit"


def has_capability(bit: int) -> bool:
    status = Path("/proc/thread-self/status").read_text()
    return bool(int(status.partition("CapEff:")[2].split()[0], 16) >> bit & 1)


def filters_strictly(interface: str) -> bool:
    """Whether the kernel drops what arrives here from a host that it would reach by another interface."""
    settings = (Path("/proc/sys/net/ipv4/conf", name, "rp_filter") for name in ("all", interface))
    try:
        return max(int(setting.read_text()) for setting in settings) == 1
    except OSError:  # it is gone
        return False
