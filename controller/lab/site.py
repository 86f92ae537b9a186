"""The lab's web site: a probe target, a mirror of the client's address, a download, and an echo."""

import asyncio
import socket
import sys
from contextlib import suppress

ECHO_PORT = 7
PAGE_BYTES = 500
CHUNK = bytes(65536)
PORTAL = b"HTTP/1.1 302 Found\r\nLocation: http://portal.test/login\r\nContent-Length: 0\r\n\r\n"


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, EOFError):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        if "--portal" in sys.argv:
            writer.write(PORTAL)
        elif path == b"/generate_204":
            writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        elif path == b"/endless":
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while True:
                writer.write(CHUNK)
                await writer.drain()
        else:
            address = writer.get_extra_info("peername")[0].encode()
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + address.ljust(PAGE_BYTES))
    writer.close()


async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def serve() -> None:
    async with (
        await asyncio.start_server(answer, port=80, backlog=socket.SOMAXCONN) as web,
        await asyncio.start_server(echo, port=ECHO_PORT),
    ):
        print("ready", flush=True)
        await web.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
