"""Runs one Python module in a virtual machine that has Wi-Fi radios and no way to any network.

The machine's clock counts instructions, one a nanosecond, and skips idle time. So its timings are those of
a slow computer whatever else the host is doing, and ten quiet minutes pass in one or two.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from controller.lab.hosts import LabError
from controller.wifi_lab.kernel import Kernel, fetch_kernel, output_of

PROGRAMS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "modprobe": "kmod",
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
RADIOS = 8
# All but the first line only saves instructions, each of which is emulated.
KERNEL_OPTIONS = (
    "console=ttyS0 loglevel=1 panic=-1 "
    "mitigations=off nokaslr cryptomgr.notests init_on_alloc=0 "
    "thash_entries=256 apparmor=0 nowatchdog"
)
CHECKOUT = Path(__file__).resolve().parents[2]

INIT = """#!/busybox sh
set -e
for module in {early_modules}; do /busybox insmod /early/$module; done
{mounts}
export PATH=/usr/sbin:/usr/bin HOME=/tmp PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
mount -t proc proc /proc
/busybox hostname lab
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
echo /modprobe > /proc/sys/kernel/modprobe
/modprobe aesni_intel
/modprobe mac80211_hwsim radios={radios}
cd {checkout}
{command} || true
/busybox poweroff -f
"""
# A process on the initial file system cannot have a mount namespace of its own, so move off it first.
FIRST_INIT = """#!/busybox sh
/busybox mount -t tmpfs tmpfs /new
/busybox cp -a /system/. /new
exec /busybox switch_root /new /init
"""
ETC = {
    "passwd": "root:x:0:0::/tmp:/bin/sh\n",
    "group": "root:x:0:\n",
    "machine-id": "0123456789abcdef0123456789abcdef\n",
    "resolv.conf": "",
}


def run_in_machine(module: str, *arguments: str) -> Iterator[str]:
    """The lines that `python -m module arguments` prints there."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if missing := [package for program, package in PROGRAMS.items() if not shutil.which(program)]:
        raise LabError(f"the Wi-Fi lab needs more programs: apt-get install {' '.join(missing)}")
    kernel = fetch_kernel(user_cache_path("rat-agent") / "wifi-lab")
    shares = _shares(kernel)
    with tempfile.TemporaryDirectory() as scratch:
        disk = _ram_disk(Path(scratch), kernel, shares, [sys.executable, "-m", module, *arguments])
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
            ["nice", *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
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


def _ram_disk(scratch: Path, kernel: Kernel, shares: dict[Path, Path], command: list[str]) -> Path:
    tree = scratch / "tree"
    system = tree / "system"
    for folder in ("../new", "early", "proc", "sys", "dev", "run", "tmp", "etc", "var/lib"):
        Path(os.path.normpath(system / folder)).mkdir(parents=True, exist_ok=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (system / name).symlink_to(f"usr/{name}")
    (system / "var/run").symlink_to("/run")
    for name, content in ETC.items():
        (system / "etc" / name).write_text(content)
    early = [
        Path(shutil.copy(file, system / "early"))
        for file in kernel.files_of("virtio_pci", "9pnet_virtio", "9p")
    ]
    options = "ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000"
    mounts = (
        f"/busybox mkdir -p {target}; /busybox mount -t 9p -o {options} share{number} {target}"
        for number, target in enumerate(shlex.quote(str(path)) for path in shares)
    )
    init = INIT.format(
        early_modules=" ".join(file.name for file in early),
        mounts="\n".join(mounts),
        radios=RADIOS,
        checkout=shlex.quote(str(CHECKOUT)),
        command=shlex.join(command),
    )
    scripts = {
        tree / "init": FIRST_INIT,
        system / "init": init,
        system / "modprobe": '#!/bin/sh\nexec /usr/sbin/modprobe --dirname /kernel "$@"\n',
    }
    for path, script in scripts.items():
        path.write_text(script)
        path.chmod(0o755)
    for level in (tree, system):
        shutil.copy(str(shutil.which("busybox")), level)
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    output_of("busybox", "cpio", "-o", "-H", "newc", "-F", scratch / "disk", cwd=tree, given=names)
    return scratch / "disk"
