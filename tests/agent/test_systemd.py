import asyncio
import os
import socket

import pytest

from agent.systemd import Notifier
from radio_backends.contract import Sample


@pytest.fixture(params=["path", "abstract"])
def systemd(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = "notify" if request.param == "path" else f"@rat-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "40000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind(address.replace("@", "\0"))
        yield listener


def heard(systemd):
    messages = []
    while True:
        try:
            messages.append(systemd.recv(4096).decode())
        except BlockingIOError:
            return messages


def test_ready_follows_the_first_decision_and_only_changes_are_told(systemd):
    notifier = Notifier(tick_s=1)
    for active in (None, "eth0", "eth0", "cafe\nMAINPID=1"):
        notifier.observe(Sample((), active), 0)
    states = ["No link", "On eth0", "On cafe\\nMAINPID=1"]
    assert heard(systemd) == [f"READY=1\nSTATUS={state}" for state in states]


async def test_the_watchdog_is_fed_only_while_the_loop_decides(systemd):
    notifier = Notifier(tick_s=0.01)
    task = asyncio.create_task(notifier.run())
    while "WATCHDOG=1" not in heard(systemd):
        notifier.observe(Sample((), "eth0"), 0)
        await asyncio.sleep(0.005)
    await asyncio.sleep(0.1)
    heard(systemd)
    await asyncio.sleep(0.1)
    assert heard(systemd) == []
    task.cancel()
