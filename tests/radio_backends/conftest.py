import subprocess

import pytest

BUS_CONFIG = """<busconfig><listen>unix:dir=/tmp</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


@pytest.fixture
def private_bus(tmp_path, monkeypatch):
    """Stands in for the system's D-Bus, in this process and those that it starts."""
    (tmp_path / "bus.conf").write_text(BUS_CONFIG)
    words = ["dbus-daemon", f"--config-file={tmp_path}/bus.conf", "--print-address", "--nofork"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as bus:
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", bus.stdout.readline().strip())
        yield
        bus.terminate()
