"""Announces this member, and finds the others, by multicast DNS."""

import asyncio
import hmac
import logging
from collections.abc import Callable
from ipaddress import IPv4Address

from zeroconf import IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from agent.group.members import MAX_MEMBERS, Address

log = logging.getLogger(__name__)

SERVICE = "_rat-agent._tcp.local."
_MAX_ADDRESSES = 4


def likeliest(announced: list[str], own: list[str]) -> list[str]:
    """A member announces its container bridges too. Its address on the common LAN is most like one's own."""

    def unlikeness(host: str) -> tuple[bool, int]:
        return host in own, min(int(IPv4Address(host)) ^ int(IPv4Address(each)) for each in own)

    return sorted(announced, key=unlikeness)[:_MAX_ADDRESSES]


class Mdns:
    """An announcement holds a random id, a tag that only members can check, addresses and a port."""

    def __init__(
        self, tag: Callable[[str], str], found: Callable[[Address], None], lost: Callable[[Address], None]
    ) -> None:
        self._tag, self._found, self._lost = tag, found, lost
        self._announced: dict[str, list[Address]] = {}
        self._resolving: dict[str, asyncio.Task[None]] = {}

    async def run(self, member_id: str, hosts: list[str], port: int) -> None:
        self._hosts = hosts
        self._own_name = f"{member_id}-{self._tag(member_id)}.{SERVICE}"
        own = AsyncServiceInfo(
            SERVICE, self._own_name, port, server=f"{member_id}.local.", parsed_addresses=hosts
        )
        try:
            async with (
                AsyncZeroconf(interfaces=hosts, ip_version=IPVersion.V4Only) as mdns,
                AsyncServiceBrowser(mdns.zeroconf, SERVICE, handlers=[self._changed]),
            ):
                # The name is random, so the second that probing for a clash takes is saved.
                await (await mdns.async_register_service(own, cooperating_responders=True))
                await asyncio.Future()
        except OSError as error:
            log.warning("mDNS cannot be used (%s): list a member as members under [cache]", error)
        finally:
            for task in self._resolving.values():
                task.cancel()
            self._resolving.clear()  # a task that has not begun does not tidy up
            for name in list(self._announced):
                self._forget(name)

    def _changed(
        self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange
    ) -> None:
        member_id, _, tag = name.removesuffix(f".{SERVICE}").partition("-")
        if name == self._own_name or not hmac.compare_digest(tag.encode(), self._tag(member_id).encode()):
            return
        if state_change is ServiceStateChange.Removed:
            self._forget(name)
        elif name not in self._resolving and len(self._resolving) < MAX_MEMBERS:
            self._resolving[name] = asyncio.create_task(self._resolve(zeroconf, name))

    async def _resolve(self, zeroconf: Zeroconf, name: str) -> None:
        service = AsyncServiceInfo(SERVICE, name)
        try:
            if not await service.async_request(zeroconf, 3000) or not service.port:
                return
        finally:
            self._resolving.pop(name, None)
        self._forget(name)
        if len(self._announced) >= MAX_MEMBERS:
            self._forget(next(iter(self._announced)))
        hosts = likeliest(service.parsed_addresses(IPVersion.V4Only), self._hosts)
        self._announced[name] = [Address(host, service.port) for host in hosts]
        for address in self._announced[name]:
            self._found(address)

    def _forget(self, name: str) -> None:
        for address in self._announced.pop(name, ()):
            # A member that was killed and came back is announced under two names.
            if not any(address in others for others in self._announced.values()):
                self._lost(address)
