"""The group file: one key and its certificate, which every member presents and alone trusts."""

import hashlib
import hmac
import os
import re
import ssl
from datetime import UTC, datetime
from pathlib import Path

from agent.errors import UserError

VERSION = 1
_MAX_BYTES = 16_000
_HEADER = (
    f"rat-agent group, format {VERSION}\n"
    "Whoever has this file is a member. Copy it privately, and name it as group_file under [cache].\n"
)


def create_group_file(path: Path) -> None:
    content = _HEADER.encode() + _new_key_and_certificate()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except FileExistsError:
        raise UserError(f"{path} exists, and a group file is never overwritten; give a new name") from None


def _new_key_and_certificate() -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=rat-agent")
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        # A device with no battery for its clock may believe any date.
        not_valid_before=datetime(1969, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)


class GroupFile:
    def __init__(self, path: Path) -> None:
        text = _read(path)
        try:
            self._secret = _pem_block(text, "PRIVATE KEY").split()
            certificate = _pem_block(text, "CERTIFICATE")
            self.server_tls = _tls(ssl.PROTOCOL_TLS_SERVER, path, certificate)
            self.client_tls = _tls(ssl.PROTOCOL_TLS_CLIENT, path, certificate)
        except (ValueError, ssl.SSLError):
            raise UserError(f"{path}: the group file is damaged; copy it again from a member") from None

    def tag(self, member_id: str) -> str:
        """Lets members pick out each other's announcements, which to others look unrelated."""
        return hmac.new("".join(self._secret).encode(), member_id.encode(), hashlib.sha256).hexdigest()[:16]


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_BYTES)
    except OSError as error:
        remedy = "copy it from a member, readable by this user, or make one with 'rat-agent group new'"
        raise UserError(f"group_file {path}: {error.strerror}; {remedy}") from None
    header = re.search(r"rat-agent group, format (\d{1,6})", text)
    if not header:
        raise UserError(f"{path} is not a group file; make one with 'rat-agent group new FILE'")
    if int(header[1]) > VERSION:
        raise UserError(f"{path} has format {header[1]}, from a newer rat-agent; upgrade this device")
    return text


def _pem_block(text: str, label: str) -> str:
    block = re.search(f"-----BEGIN {label}-----[A-Za-z0-9+/=\\s]+-----END {label}-----", text, re.ASCII)
    if not block:
        raise ValueError(label)
    return block[0]


def _tls(side: ssl._SSLMethod, path: Path, certificate: str) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=certificate)
    context.load_cert_chain(path)
    if side == ssl.PROTOCOL_TLS_SERVER:
        context.num_tickets = 0
    return context
