"""wpa_supplicant's control socket, which wpa_cli also uses."""

import asyncio
import codecs
import re
import socket
from contextlib import suppress
from pathlib import Path

from radio_backends.errors import BackendError
from radio_backends.wifi.datagrams import send_together
from radio_backends.wifi.supplicant import IDLE_STATES, SavedNetwork, Supplicant

FOLDER = Path("/run/wpa_supplicant")
PATIENCE_S = 1.0
MAX_NETWORKS = 256
BSSID_ONLY = "0x2"  # WPA_BSS_MASK_BSSID


class _Refusal(BackendError):
    """It answered, with a no."""


class ControlSocket(Supplicant):
    name = "wpa_supplicant"
    is_direct = True

    def __init__(self, path: Path) -> None:
        self._path = path

    async def networks(self) -> list[SavedNetwork]:
        return [
            await self._network(key, ssid, bssid, current="[CURRENT]" in flags)
            for key, ssid, bssid, flags in await self._listing()
            # An access point's or an ad hoc profile has another mode.
            if "DISABLED]" not in flags and await self._setting(key, "mode") == ("0",)
        ]

    async def joined(self) -> str | None:
        status = await self._status()
        return status.get("bssid") if status.get("wpa_state") == "COMPLETED" else None

    async def is_searching(self) -> bool:
        return (await self._status()).get("wpa_state", "").lower() in IDLE_STATES

    async def reassociate(self) -> None:
        await self._ask("REASSOCIATE")

    async def roam(self, bssid: str) -> None:
        await self._ask(f"ROAM {bssid}")

    async def join(self, network: SavedNetwork, bssid: str) -> None:
        await self._choose(bssid, "REASSOCIATE")

    async def break_off(self, network: SavedNetwork, bssid: str) -> None:
        # Only this ends a handshake without the 10 s ban on the whole network that a wrong key earns.
        await self._choose(bssid, f"DISABLE_NETWORK {network.key}", f"ENABLE_NETWORK {network.key}")

    async def _choose(self, bssid: str, *commands: str) -> None:
        """The commands make it choose from its last scan before it answers. All else is ignored meanwhile.

        SELECT_NETWORK would disable the other networks for good if the agent were killed. The ignore list
        lapses in 10 s, and wpa_supplicant drops it sooner if it leaves no choice.
        """
        heard = re.findall(r"^bssid=(\S+)", await self._ask(f"BSS RANGE=ALL MASK={BSSID_ONLY}"), re.MULTILINE)
        ignore = await self._clear_ignore_list()
        try:
            for other in set(heard) - {bssid}:  # once each, for a repeat would make its entry last longer
                await self._ask(f"{ignore} {other}")
            await self._ask(*commands)
        finally:
            await self._ask(f"{ignore} clear")

    async def _clear_ignore_list(self) -> str:
        """Returns the list's command, which had another name before 2.10."""
        with suppress(_Refusal):
            await self._ask("BSSID_IGNORE clear")
            return "BSSID_IGNORE"
        await self._ask("BLACKLIST clear")
        return "BLACKLIST"

    async def _network(self, key: str, ssid: str, bssid: str, *, current: bool) -> SavedNetwork:
        accepted = await self._setting(key, "bssid_accept", "bssid_whitelist")
        return SavedNetwork(
            key,
            _ssid(ssid),
            protected=await self._setting(key, "key_mgmt") != ("NONE",),
            current=current,
            only_bssids=accepted if bssid == "any" else (bssid,),
            never_bssids=await self._setting(key, "bssid_ignore", "bssid_blacklist"),
            only_mhz=tuple(map(int, await self._setting(key, "freq_list"))),
        )

    async def _setting(self, key: str, *names: str) -> tuple[str, ...]:
        """Its words, or none if it is not set. A second name is that before 2.10."""
        for name in names:
            with suppress(_Refusal):
                return tuple((await self._ask(f"GET_NETWORK {key} {name}")).split())
        return ()

    async def _status(self) -> dict[str, str]:
        return dict(line.partition("=")[::2] for line in (await self._ask("STATUS")).splitlines())

    async def _listing(self) -> list[list[str]]:
        rows: list[list[str]] = []
        while len(rows) < MAX_NETWORKS:  # an answer holds 4 kB, so a long list comes in parts
            answer = await self._ask(f"LIST_NETWORKS LAST_ID={rows[-1][0] if rows else -1}")
            part = [row for line in answer.split("\n")[1:] if len(row := line.split("\t")) == 4]
            if not part:
                break
            rows += part
        return rows

    async def _ask(self, *commands: str) -> str:
        """The last one's answer. They leave together, so one can undo another, come what may."""
        loop, datagrams = asyncio.get_running_loop(), [command.encode() for command in commands]
        try:
            # A socket for each question, so that a late answer is never taken for the next one's.
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as end:
                end.setblocking(False)
                end.bind("")  # an abstract name of the kernel's choosing: no file to leave behind
                end.connect(str(self._path))
                sent = send_together(end, datagrams) if len(datagrams) > 1 else 0
                async with asyncio.timeout(PATIENCE_S):
                    for datagram in datagrams[sent:]:
                        await loop.sock_sendall(end, datagram)
                    *_, answer = [await loop.sock_recv(end, 65536) for _ in commands]
        except OSError as error:
            raise BackendError(
                f"{self._path}: {error.strerror or 'wpa_supplicant does not answer'}"
            ) from None
        if answer.startswith((b"FAIL", b"UNKNOWN COMMAND")):
            raise _Refusal(f"wpa_supplicant refused {commands[-1]}")
        return answer.decode("latin-1")


def _ssid(escaped: str) -> bytes:
    # wpa_supplicant's escapes are Python's, but for \e.
    parts = (part.replace("\\e", "\\x1b") for part in escaped.split("\\\\"))
    return codecs.decode("\\\\".join(parts), "unicode_escape").encode("latin-1")
