"""What is kept back when the status leaves the device."""

import re
from collections.abc import Mapping
from typing import Any

# To the end of the text, since whoever chose the address, such as a captive portal, may put spaces in it.
_URL = re.compile(r"(; log in at |\b[a-z]{1,16}://).*", re.IGNORECASE | re.DOTALL)


def without_urls(value: Any) -> Any:
    """`details` go too: they hold gateways, network names and cells, which no dashboard shows."""
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, str):
        return _URL.sub("", value) if "://" in value or ";" in value else value
    if isinstance(value, Mapping):
        return {key: without_urls(item) for key, item in value.items() if key != "details"}
    if isinstance(value, list):
        return [without_urls(item) for item in value]
    return value
