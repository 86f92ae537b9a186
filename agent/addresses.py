"""HOST or HOST:PORT, as people type it."""

from urllib.parse import urlsplit


def split_address(text: str, default_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text.strip()}")
        if parts.hostname and not (parts.path or parts.query or parts.fragment) and parts.username is None:
            return parts.hostname, default_port if parts.port is None else parts.port
    except ValueError:
        pass
    raise ValueError(f"{text!r:.60} is not HOST or HOST:PORT")
