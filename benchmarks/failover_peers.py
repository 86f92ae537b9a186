"""What the agent's failovers are compared with. Each runs on a device in the lab, and nowhere else."""

import subprocess
from functools import partial

from controller.lab.daemon import wait_for
from controller.lab.hosts import LabError
from controller.lab.uplinks import PROBE_TARGET, SITE, Uplink

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
BUS = """<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context="default">
<allow user="*"/><allow own="*"/>
<allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
SETTINGS = """[main]
plugins=keyfile
dns=none
rc-manager=unmanaged
hostname-mode=none
auth-polkit=false
no-auto-default=*
[keyfile]
path=/run/profiles
[device]
managed=1
{device}
[connectivity]
uri={target}
response=
{connectivity}
"""
PROFILE = """[connection]
id={0.interface}
type=ethernet
interface-name={0.interface}
[ipv4]
method=manual
address1={0.address}/24,{0.gateway_address}
route-metric={0.metric}
[ipv6]
method=disabled
"""
# A read-only /sys tells NetworkManager not to wait for udev. Its files stay in the device's private mounts.
START = """set -e
mount -o remount,bind,ro /sys
mount -t tmpfs tmpfs /var/lib/NetworkManager
mount -t tmpfs tmpfs /etc/NetworkManager
mkdir /run/dbus
dbus-daemon --config-file=/run/bus.conf --fork
exec NetworkManager --no-daemon --config=/run/NetworkManager.conf
"""
# As mwan3 does: act at once on the news of a lost carrier, and otherwise after some missed pings in a row.
PING_RULE = """
leave() { ip route delete default dev "$1"; }
ip -oneline monitor link | while read -r news; do case $news in *"$1"*NO-CARRIER*) leave "$1" ;; esac; done &
missed=0
while [ $missed -lt "$4" ]; do
  if ping -I "$1" -c 1 -W "$5" "$2"; then missed=0; else missed=$((missed + 1)); fi
  [ $missed -lt "$4" ] && sleep "$3"
done
leave "$1"
"""


def network_manager(
    active: Uplink, spare: Uplink, *, device_keys: str = "", connectivity_keys: str = ""
) -> None:
    device = active.device
    files = {
        "/run/bus.conf": BUS,
        "/run/NetworkManager.conf": SETTINGS.format(
            device=device_keys, target=PROBE_TARGET, connectivity=connectivity_keys
        ),
        **{f"/run/profiles/{each.interface}.nmconnection": PROFILE.format(each) for each in (active, spare)},
    }
    for path, text in files.items():
        device.run("install", "-D", "-m", "600", "/dev/stdin", path, input=text)
    device.ip(*(f"address flush dev {each.interface}" for each in (active, spare)))
    device.start("sh", "-c", START, **QUIET)

    def has_checked_both() -> bool:  # until then it adds 20000 to a link's metric
        routes = device.ip("route show default")
        return all(f"proto static metric {each.metric} " in routes for each in (active, spare))

    if not wait_for(has_checked_both, 90):
        raise LabError("NetworkManager did not bring both links up")


def ping_rule(active: Uplink, _: Uplink, *, interval_s: int, misses: int, timeout_s: int) -> None:
    active.device.start(
        "sh", "-c", PING_RULE, "ping-rule", active.interface, SITE, interval_s, misses, timeout_s, **QUIET
    )


# Each with the program that it needs, and the period of its checks, at any point of which a fault may come.
PEERS = {
    "NetworkManager, default": (network_manager, "NetworkManager", 0),
    "NetworkManager, fastest": (
        partial(network_manager, device_keys="carrier-wait-timeout=0", connectivity_keys="interval=1"),
        "NetworkManager",
        1,
    ),
    "ping rule, 10 s × 5": (partial(ping_rule, interval_s=10, misses=5, timeout_s=4), "ping", 10),
    "ping rule, 1 s × 2": (partial(ping_rule, interval_s=1, misses=2, timeout_s=1), "ping", 1),
}
