"""Calls to the system's services over D-Bus. A machine without a bus never loads the library."""

import asyncio
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radio_backends.errors import BackendError

if TYPE_CHECKING:
    from dbus_fast.aio import MessageBus

SOCKET = Path("/run/dbus/system_bus_socket")
PATIENCE_S = 3.0


class BusError(BackendError):
    """The bus or the service is absent, silent or unwilling."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name  # the D-Bus error's


class SystemBus:
    """Connects on first use, and again after the bus has restarted."""

    def __init__(self) -> None:
        self._bus: MessageBus | None = None
        self._connecting = asyncio.Lock()

    async def call(self, service: str, path: str, method: str, signature: str = "", *arguments: Any) -> Any:
        """The first value that `method` (with its interface in front) returns. It starts no service."""
        interface, _, member = method.rpartition(".")
        try:
            async with asyncio.timeout(PATIENCE_S):
                bus = await self._connected()
                from dbus_fast import Message, MessageFlag, unpack_variants

                flags, body = MessageFlag.NO_AUTOSTART, list(arguments)
                reply = await bus.call(
                    Message(service, path, interface, member, flags=flags, signature=signature, body=body)
                )
        except Exception as error:  # the library passes on whatever broke its connection
            raise BusError(f"{service} cannot be reached: {str(error) or 'it does not answer'}") from error
        if reply.error_name:
            cause = reply.body[0] if reply.body else reply.error_name
            raise BusError(f"{service} refused {member}: {cause}", reply.error_name)
        return unpack_variants(reply.body[0]) if reply.body else None

    async def get(self, service: str, path: str, name: str) -> Any:
        """One property, named with its interface in front."""
        interface, _, member = name.rpartition(".")
        return await self.call(service, path, "org.freedesktop.DBus.Properties.Get", "ss", interface, member)

    def close(self) -> None:
        if self._bus:
            self._bus.disconnect()
            self._bus = None

    async def _connected(self) -> "MessageBus":
        async with self._connecting:
            if not (self._bus and self._bus.connected):
                if "DBUS_SYSTEM_BUS_ADDRESS" not in os.environ and not SOCKET.exists():
                    raise FileNotFoundError("there is no system bus")
                await asyncio.to_thread(importlib.import_module, "dbus_fast.aio")
                from dbus_fast import BusType
                from dbus_fast.aio import MessageBus

                self._bus = await MessageBus(bus_type=BusType.SYSTEM).connect()
            return self._bus
