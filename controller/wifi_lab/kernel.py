"""Debian's kernel for the virtual machine: fetched with apt and unpacked, never installed."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from controller.lab.hosts import LabError


@dataclass(frozen=True, slots=True)
class Kernel:
    root: Path
    version: str

    @property
    def image(self) -> Path:
        return self.root / "boot" / f"vmlinuz-{self.version}"

    @property
    def modules(self) -> Path:
        return self.root / "lib/modules" / self.version

    def files_of(self, *modules: str) -> list[Path]:
        """The modules' files, after those that they depend on."""
        listing = output_of(
            "modprobe", "-d", self.root, "-S", self.version, "--show-depends", "--all", *modules
        )
        return [Path(file) for file in dict.fromkeys(re.findall(r"^insmod (\S+)", listing, re.MULTILINE))]


def fetch_kernel(folder: Path) -> Kernel:
    """The kernel in `folder`, which is filled on first use."""
    root = folder / "kernel"
    if not (root / "complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        found = re.search(
            r"Depends: linux-image-(\S+)", output_of("apt-cache", "depends", "linux-image-amd64")
        )
        if not found:
            raise LabError("apt knows no linux-image-amd64; the Wi-Fi lab needs Debian on x86-64")
        output_of("apt-get", "download", f"linux-image-{found[1]}", cwd=root)
        package = next(root.glob("*.deb"))
        output_of("dpkg-deb", "--extract", package, root)
        package.unlink()
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        output_of("depmod", "--basedir", root, found[1])
        (root / "complete").write_text(found[1])
    return Kernel(root, (root / "complete").read_text())


def output_of(*words: object, cwd: Path | None = None, given: str = "") -> str:
    done = subprocess.run(list(map(str, words)), cwd=cwd, input=given, capture_output=True, text=True)
    if done.returncode:
        raise LabError(f"{words[0]} failed: {done.stderr.strip()}")
    return done.stdout
