"""Topic names. A name is percent-encoded, so that it is one level and never a wildcard."""

from urllib.parse import quote, unquote

EVERY_STATUS = "rat/device/+/status"
EVERY_CHOICE = "rat/device/+/choice"


def load(station: str) -> str:
    return f"rat/load/{_level(station)}"


def status(device: str) -> str:
    return f"rat/device/{_level(device)}/status"


def choice(device: str) -> str:
    return f"rat/device/{_level(device)}/choice"


def world(device: str) -> str:
    return f"rat/world/{_level(device)}"


def name_in(topic: str) -> str:
    """The station or device that one of these topics is about."""
    return unquote(topic.split("/")[2])


def _level(name: str) -> str:
    # Colons stay, so that an access point's topic shows its BSSID as people write it.
    return quote(name, safe=":", errors="backslashreplace")
