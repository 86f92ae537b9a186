"""Points the links of a Python package index page (PEP 503, 658 and 691) at the local port. No I/O."""

import base64
import hashlib
import hmac
import html
import io
import json
import re
from typing import Any
from urllib.parse import quote, unquote, urljoin

from yarl import URL

from agent.cache.resource import FetchError, told_url

MAX_LINKS_BYTES = 32_000_000  # a long base makes each short link long
_NO_DIGEST = "-"
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_TAG = re.compile(r"""<(a|base)\s((?:[^<>"']|"[^"]{0,8192}"|'[^']{0,8192}'){0,8192}+)>""", re.I)
_ATTRIBUTE = re.compile(r"""([^\s=]++)\s*+=\s*+(?:"([^"]*)"|'([^']*)'|(\S+))|[^\s=]++""")


class Links:
    """A local link carries the file's address and digests, signed, so the port fetches nothing else."""

    def __init__(self, prefix: str, secret: bytes) -> None:
        self._prefix, self._secret = prefix, secret
        self._links_bytes = 0  # of the page being rewritten

    def _signature(self, claim: str) -> str:
        return hashlib.blake2s(claim.encode(), key=self._secret, digest_size=12).hexdigest()

    def _local(self, base: str, link: str, digest: object, metadata_digest: object) -> str:
        absolute = link if link.startswith(("https://", "http://")) else urljoin(base, link)
        self._links_bytes += len(absolute)
        if self._links_bytes > MAX_LINKS_BYTES:
            raise FetchError(f"an index page's links add up to over the limit of {MAX_LINKS_BYTES:,} bytes")
        url, mark, fragment = absolute.partition("#")
        if not url.startswith(("https://", "http://")):
            return link
        digests = digest or _named_sha256(fragment), metadata_digest
        marks = [d.lower() if isinstance(d, str) and _SHA256.fullmatch(d) else _NO_DIGEST for d in digests]
        claim = "/".join([*marks, base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")])
        name = quote(unquote(url.partition("?")[0].rpartition("/")[2]), safe="")
        return f"{self._prefix}/{self._signature(claim)}/{claim}/{name}{mark}{fragment}"

    def resolve(self, path: str) -> tuple[URL, str | None]:
        """The address and digest behind the part of a local link that follows the prefix."""
        parts = path.split("/")
        if (
            len(parts) != 5
            or not path.isascii()
            or not hmac.compare_digest(parts[0], self._signature("/".join(parts[1:4])))
        ):
            raise FetchError("this link did not come from this agent's index pages", 403)
        _, digest, metadata_digest, address, name = parts
        file, mark, query = base64.urlsafe_b64decode(f"{address}==").decode().partition("?")
        if name.endswith(".metadata") and not file.endswith(".metadata"):
            file, digest = f"{file}.metadata", metadata_digest
        url = told_url(quote(file + mark + query, safe="%/:?&=@[]!$'()*+,;"))
        return url, None if digest == _NO_DIGEST else digest

    def rewrite(self, body: bytes, content_type: str, url: URL) -> bytes:
        self._links_bytes = 0
        try:
            if content_type.endswith("json"):
                return self._rewrite_json(body, str(url))
            return self._rewrite_html(body, str(url))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise FetchError(f"{url.host} sent an index page that cannot be read") from None

    def _rewrite_json(self, body: bytes, base: str) -> bytes:
        # File by file, so that other threads get their turn and a large page is never all in objects.
        def rewritten(entry: dict[str, Any]) -> Any:
            if "url" not in entry or "filename" not in entry:
                return entry
            metadata = entry.get("core-metadata") or entry.get("dist-info-metadata")
            metadata_digest = metadata.get("sha256") if isinstance(metadata, dict) else None
            entry["url"] = self._local(
                base, entry["url"], entry.get("hashes", {}).get("sha256"), metadata_digest
            )
            return json.dumps(entry).encode()

        page = json.loads(body, object_hook=rewritten)
        files, result = page.pop("files"), io.BytesIO()
        result.write(json.dumps(page | {"files": []}).encode().removesuffix(b"]}"))
        for number, file in enumerate(files):
            result.write(b"," + file if number else file)
        result.write(b"]}")
        return result.getvalue()

    def _rewrite_html(self, body: bytes, base: str) -> bytes:
        has_base = False

        def rewritten(tag: re.Match[str]) -> str:
            nonlocal base, has_base
            found = {m[1].lower(): m for m in _ATTRIBUTE.finditer(tag[2]) if m[1]}
            if not (href := found.get("href")):
                return tag[0]
            if tag[1].lower() == "base":
                base, has_base = base if has_base else urljoin(base, _value(href)), True  # the first counts
                return ""
            metadata = found.get("data-core-metadata") or found.get("data-dist-info-metadata")
            link = self._local(base, _value(href), None, metadata and _named_sha256(_value(metadata)))
            return f'<a {tag[2][: href.start()]}href="{html.escape(link)}"{tag[2][href.end() :]}>'

        # Written out tag by tag, as `sub` would hold a large page three more times.
        text, result, done = body.decode(errors="replace"), io.BytesIO(), 0
        for tag in _TAG.finditer(text):
            result.write((text[done : tag.start()] + rewritten(tag)).encode())
            done = tag.end()
        result.write(text[done:].encode())
        return result.getvalue()


def _value(attribute: re.Match[str]) -> str:
    return html.unescape(attribute[2] or attribute[3] or attribute[4] or "").strip()


def _named_sha256(text: str) -> str | None:
    return text[7:71] if text.startswith("sha256=") else None
