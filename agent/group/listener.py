"""Accepts TLS connections, and lets those who have not yet proved themselves hold only so many."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

MAX_HANDSHAKES = 128
HANDSHAKE_PATIENCE_S = 10
_OUT_OF_FILES_PAUSE_S = 0.1


class Listener:
    """Past the limit the oldest handshake gives way, so strangers can use up neither files nor the queue."""

    def __init__(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext
    ) -> None:
        self._socket, self._protocol, self._tls = listener, protocol, tls
        self._handshakes: dict[asyncio.Task[None], None] = {}
        self._loop = asyncio.get_running_loop()
        listener.setblocking(False)
        self._resume()

    def close(self) -> None:
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()
        for handshake in self._handshakes:
            handshake.cancel()

    def _resume(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            self._loop.remove_reader(self._socket.fileno())
            self._loop.call_later(_OUT_OF_FILES_PAUSE_S, self._resume)
            return
        if len(self._handshakes) >= MAX_HANDSHAKES:
            del self._handshakes[oldest := next(iter(self._handshakes))]
            oldest.cancel()
        handshake = self._loop.create_task(self._shake_hands(connection))
        self._handshakes[handshake] = None
        handshake.add_done_callback(lambda done: self._handshakes.pop(done, None))

    async def _shake_hands(self, connection: socket.socket) -> None:
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._loop.connect_accepted_socket(
                self._protocol, connection, ssl=self._tls, ssl_handshake_timeout=HANDSHAKE_PATIENCE_S
            )
