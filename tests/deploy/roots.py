"""A throwaway copy of this machine's files in a lab host, for what would change the real ones."""

import sys
from pathlib import Path

CLONE = Path(__file__).parents[2]
DEPLOY = CLONE / "deploy"
ROOT = "/run/copy/root"

OVERLAY = f"""
mkdir -p /run/copy/changes /run/copy/work {ROOT}
mount -t overlay overlay -o lowerdir=/,upperdir=/run/copy/changes,workdir=/run/copy/work {ROOT}
mount -t proc proc {ROOT}/proc
mount -t tmpfs tmpfs {ROOT}/run
mount --bind /sys {ROOT}/sys
mount --bind /dev {ROOT}/dev
"""


class Root:
    def __init__(self, host):
        self.host = host
        host.run("sh", "-ec", OVERLAY)

    def mount_python(self):
        for folder in dict.fromkeys(map(Path, (CLONE, sys.prefix, sys.base_prefix))):
            if Path("/usr") not in (folder, *folder.parents):
                self.mount(folder, folder)

    def path(self, inside):
        """For reading only: from out here, a link in the copy leads back to the real files."""
        return Path(f"/proc/{self.host.pid}/root{ROOT}{inside}")

    def mount(self, source, inside):
        """Read-only, and within any user's reach."""
        make = 'mkdir -p "$1"' if source.is_dir() else 'install -D /dev/null "$1"'
        open_up = 'shift; find "$@" -maxdepth 0 ! -perm -o+x -exec chmod o+rx {} +'
        self.run("sh", "-ec", f"{make}; {open_up}", "sh", inside, *Path(inside).parents)
        self.host.run("mount", "--bind", "--read-only", source, f"{ROOT}{inside}")

    def run(self, *words, **options):
        return self.host.run("chroot", ROOT, *words, **options)

    def start(self, *words, **options):
        return self.host.start("chroot", ROOT, *words, **options)
