"""What an origin's headers say about sharing a response, and about which version it is. No I/O."""

import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

Headers = Mapping[str, str]

JUST_CHANGED = "it changed within the last second, too lately for its date to tell versions apart"
_FIRST_REAL_DATE_S = 347_155_200  # 1981: reproducible builds date every version in 1970 or 1980


def directives(header: str) -> dict[str, str]:
    return dict(re.findall(r'([a-z-]+)(?:="?([^",]*))?', header.lower()))


def _all_lines(headers: Headers, name: str) -> str:
    """A header that is a list may come in several lines, of which `get` gives only the first."""
    return ",".join(value for key, value in headers.items() if key.lower() == name)


def why_private(headers: Headers) -> str | None:
    if directives(_all_lines(headers, "cache-control")).keys() & {"private", "no-store"}:
        return "the origin forbids it (Cache-Control)"
    return "the origin forbids it (Vary)" if "*" in _all_lines(headers, "vary") else None


def wants_fresh(headers: Headers) -> bool:
    """Whether a request rules out a copy that the origin has not just confirmed."""
    told = directives(_all_lines(headers, "cache-control"))
    return "no-cache" in told or told.get("max-age") == "0"


def why_unversioned(headers: Headers, now_s: float) -> str | None:
    """None if equal validators mean equal bytes."""
    etag, modified_s = headers.get("ETag", ""), _seconds(headers.get("Last-Modified"))
    # Some servers make the ETag from the date, and it is then no finer than the date.
    is_from_date = modified_s is not None and f"{int(modified_s):x}" in re.findall("[0-9a-f]+", etag)
    if etag and not etag.startswith("W/") and not is_from_date:
        return None
    if modified_s is None or modified_s < _FIRST_REAL_DATE_S:
        return "it has no digest, and the origin gives no strong ETag or Last-Modified"
    return JUST_CHANGED if (_seconds(headers.get("Date")) or now_s) - modified_s < 1 else None


def encoding(headers: Headers) -> str | None:
    name = headers.get("Content-Encoding", "").strip().lower()
    return None if name in ("", "identity") else name


def whole_size_bytes(headers: Headers) -> int | None:
    """Of the whole item, also when the response is a part of it. Unknown if the origin compressed it."""
    text = headers.get("Content-Range", "").partition("/")[2] or headers.get("Content-Length", "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) and not encoding(headers) else None


def first_offset(headers: Headers) -> int | None:
    found = re.match(r"bytes ([0-9]{1,18})-", headers.get("Content-Range", ""))
    return int(found[1]) if found else None


def _seconds(date: str | None) -> float | None:
    try:
        parsed = parsedate_to_datetime(date or "")
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def fresh_s(headers: Headers) -> float:
    """How much longer the origin lets this answer be used without asking again."""
    told = directives(_all_lines(headers, "cache-control"))
    lifetime, age = told.get("max-age", ""), headers.get("Age", "0")
    if "no-cache" in told or not re.fullmatch(r"[0-9]{1,10} [0-9]{1,10}", f"{lifetime} {age}"):
        return 0
    return max(0, int(lifetime) - int(age))
