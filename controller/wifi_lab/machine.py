"""Runs one Python module in a virtual machine that has Wi-Fi radios and no way to any network.

The machine's clock counts instructions, one a nanosecond, and skips idle time. So its timings are those of
a slow computer whatever else the host is doing, and ten quiet minutes pass in one or two.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from controller.lab.hosts import LabError
from controller.wifi_lab.kernel import Kernel, fetch_kernel
from controller.wifi_lab.ram_disk import build_ram_disk

# By their Debian packages.
HOST_PROGRAMS = {"qemu-system-x86_64": "qemu-system-x86", "busybox": "busybox-static", "modprobe": "kmod"}
GUEST_PROGRAMS = {
    "sh": "dash",
    "readlink": "coreutils",
    "mount": "mount",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "tc": "iproute2",
    "hostapd_cli": "hostapd",
    "wpa_cli": "wpasupplicant",
    "hostapd": "hostapd",
    "wpa_supplicant": "wpasupplicant",
    "NetworkManager": "network-manager",
    "dbus-daemon": "dbus",
    "iw": "iw",
    "mosquitto": "mosquitto",
    "mosquitto_sub": "mosquitto-clients",
    "ip": "iproute2",
    "nft": "nftables",
}
# All but the first line only saves instructions, each of which is emulated.
KERNEL_OPTIONS = (
    "console=ttyS0 loglevel=1 panic=-1 "
    "mitigations=off nokaslr cryptomgr.notests init_on_alloc=0 "
    "thash_entries=256 apparmor=0 nowatchdog"
)
CHECKOUT = Path(__file__).resolve().parents[2]


def prepare_machines() -> Kernel:
    """Once for any number of them."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    programs = HOST_PROGRAMS | GUEST_PROGRAMS
    if missing := sorted({package for program, package in programs.items() if not shutil.which(program)}):
        raise LabError(f"the Wi-Fi lab needs more programs: apt-get install {' '.join(missing)}")
    for package in ("agent", "controller", "models", "radio_backends"):
        compileall.compile_dir(CHECKOUT / package, quiet=2)  # it would take minutes in there
    return fetch_kernel(user_cache_path("rat-agent") / "wifi-lab")


def run_in_machine(kernel: Kernel, module: str, *arguments: str) -> Iterator[str]:
    """The lines that `python -m module arguments` prints there."""
    shares = _shares(kernel)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", module, *arguments]
        disk = build_ram_disk(Path(scratch), kernel, shares, GUEST_PROGRAMS, CHECKOUT, command)
        words = ["qemu-system-x86_64", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"]
        words += ["-accel", "tcg", "-cpu", "Westmere", "-smp", "1", "-m", "1536", "-no-reboot"]
        words += ["-icount", "shift=0,sleep=off", "-rtc", "clock=vm"]
        words += ["-kernel", str(kernel.image), "-initrd", str(disk)]
        words += ["-append", KERNEL_OPTIONS]
        for number, source in enumerate(shares.values()):
            folder = str(source).replace(",", ",,")
            access = "security_model=none,readonly=on,multidevs=remap"
            words += ["-virtfs", f"local,path={folder},mount_tag=share{number},{access}"]
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
        ) as qemu:
            assert qemu.stdout
            try:
                yield from filter(None, map(str.rstrip, qemu.stdout))
            finally:
                qemu.kill()


def _shares(kernel: Kernel) -> dict[Path, Path]:
    """Where each of the host's folders appears in the machine. All are read-only."""
    folders = {
        Path(folder) for folder in ("/usr", "/etc/alternatives", sys.base_prefix, sys.prefix, CHECKOUT)
    }
    outermost = sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
    return {folder: folder for folder in outermost} | {
        Path("/kernel/lib/modules", kernel.version): kernel.modules
    }
