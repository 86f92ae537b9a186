import asyncio
import socket
from contextlib import closing

import pytest
import uvloop

from agent.group import listener
from agent.group.file import GroupFile, create_group_file


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_silent_strangers_are_dropped_past_a_limit_and_a_member_still_gets_in(tmp_path, monkeypatch, run):
    monkeypatch.setattr(listener, "MAX_HANDSHAKES", 4)
    monkeypatch.setattr(listener, "HANDSHAKE_PATIENCE_S", 3600)
    create_group_file(tmp_path / "group.pem")
    file = GroupFile(tmp_path / "group.pem")

    class Greeter(asyncio.Protocol):
        def connection_made(self, transport):
            transport.write(b"hello")

    async def visit():
        server = socket.create_server(("127.0.0.1", 0))
        with closing(listener.Listener(server, Greeter, file.server_tls)):
            strangers = [await asyncio.open_connection(*server.getsockname()) for _ in range(10)]
            assert [await reader.read() for reader, _ in strangers[:6]] == [b""] * 6
            reader, member = await asyncio.open_connection(*server.getsockname(), ssl=file.client_tls)
            assert await reader.read(5) == b"hello"
            for writer in (member, *(writer for _, writer in strangers)):
                writer.transport.abort()

    run(visit())
