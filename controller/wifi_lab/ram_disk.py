"""The virtual machine's own files: enough to mount the host's folders and start one command."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from controller.wifi_lab.kernel import Kernel, output_of

RADIOS = 8
# The rest load on first use, which must not fall into a measurement.
MODULES = "aesni_intel ccm ctr cmac bridge veth tun sch_tbf tcp_diag udp_diag nf_tables"

INIT = """#!/busybox sh
set -e
for module in {early_modules}; do /busybox insmod /early/$module; done
{mounts}
export PATH=/near/bin:/usr/sbin:/usr/bin LD_LIBRARY_PATH=/near/lib
export HOME=/tmp PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
mount -t proc proc /proc
/busybox hostname lab
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
echo /modprobe > /proc/sys/kernel/modprobe
/modprobe --all {modules} || true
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


def build_ram_disk(
    scratch: Path,
    kernel: Kernel,
    shares: Iterable[Path],
    programs: Iterable[str],
    folder: Path,
    command: list[str],
) -> Path:
    """`shares` are the mount points of share0, share1 and so on. The command runs in `folder`."""
    tree = scratch / "tree"
    system = tree / "system"
    for name in (
        "../new",
        "early",
        "near/bin",
        "near/lib",
        "lib64",
        "proc",
        "sys",
        "dev",
        "run",
        "tmp",
        "etc",
        "var/lib",
    ):
        Path(os.path.normpath(system / name)).mkdir(parents=True, exist_ok=True)
    for name in ("bin", "sbin", "lib"):
        (system / name).symlink_to(f"usr/{name}")
    (system / "var/run").symlink_to("/run")
    for name, content in ETC.items():
        (system / "etc" / name).write_text(content)
    _copy_programs(programs, system)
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
        modules=MODULES,
        radios=RADIOS,
        checkout=shlex.quote(str(folder)),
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


def _copy_programs(programs: Iterable[str], system: Path) -> None:
    """While the machine waits for one of the host's files it is idle, and its clock races ahead."""
    files = [shutil.copy(str(shutil.which(program)), system / "near/bin") for program in programs]
    for library in set(re.findall(r"(/\S+) \(0x", output_of("ldd", *files))):
        shutil.copy(library, system / ("lib64" if library.startswith("/lib64/ld-") else "near/lib"))
