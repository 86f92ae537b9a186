"""Inside the virtual machine: records the kernel's nl80211 answers, for tests that have no radio.

On the host, `python -m controller.wifi_lab.capture FILE` runs the machine and writes them to FILE.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from controller.lab.traffic import Download
from controller.wifi_lab.air import AccessPoint, Air
from controller.wifi_lab.devices import Device
from controller.wifi_lab.machine import prepare_machines, run_in_machine
from radio_backends.netlink.messages import Netlink
from radio_backends.wifi.nl80211 import NETLINK_GENERIC, Nl80211

MARK = "captured: "
HOTSPOT = "vendor_elements=dd080050f21102000000"


class Recorder(Netlink):
    def __init__(self) -> None:
        super().__init__(NETLINK_GENERIC)
        self.answers: dict[str, list[str]] = {}  # by request

    def _exchange(self, kind: int, body: bytes, flags: int) -> Iterator[bytes]:
        answers = list(super()._exchange(kind, body, flags))
        self.answers[body.hex()] = [answer.hex() for answer in answers]
        return iter(answers)


def record(air: Air) -> dict[str, object]:
    home = AccessPoint(air, 1, 8)
    device = Device(air, 1)
    AccessPoint(air, 6, 8, power_dbm=5, more="ieee80211n=1\nwmm_enabled=1\nbss_load_test=7:128:0")
    AccessPoint(air, 11, 8, power_dbm=10, ssid="phone", passphrase=None, more=HOTSPOT)
    captured: dict[str, object] = {}
    with Download(device.host):
        time.sleep(3)
        for role, host in (("device", device.host), ("access_point", home.host)):
            recorder = host.call(Recorder)
            kernel = Nl80211(recorder)
            index = kernel.interfaces()[0].index
            if host is device.host:
                with host.call(kernel.listen) as events:
                    kernel.start_scan(index, (2412, 2437, 2462))
                    time.sleep(1)
                    captured["events"] = [events.recv(65536).hex() for _ in ("started", "ended")]
                kernel.access_points(index)
                captured["iw"] = host.run(
                    "sh",
                    "-c",
                    "iw wlan0 link; iw wlan0 scan dump | grep -E '^BSS|freq|signal|SSID:|count|utili'",
                ).stdout.splitlines()
            kernel.peers(index)
            kernel.survey(index)
            # Of a survey's many channels, the first few stand for all.
            captured[role] = {request: answers[:4] for request, answers in recorder.answers.items()}
    return captured


if __name__ == "__main__":
    if sys.argv[1:]:
        lines = list(run_in_machine(prepare_machines(), __spec__.name))
        found = next((line.removeprefix(MARK) for line in lines if line.startswith(MARK)), None)
        Path(sys.argv[1]).write_text(
            json.dumps(json.loads(found or sys.exit("\n".join(lines))), indent=1) + "\n"
        )
    else:
        with Air() as lab_air:
            print(MARK + json.dumps(record(lab_air)))
