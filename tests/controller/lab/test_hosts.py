import subprocess
import sys
from pathlib import Path

from tests.support import eventually, needs

HOLDER = """
from controller.lab.hosts import Lab
host = Lab().host("a")
print(host.pid, host.run("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!").stdout, flush=True)
input()
"""


@needs("ip", root=True)
def test_a_killed_lab_leaves_no_namespace_and_no_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        namespaces = [Path(f"/proc/{pid}/ns/net") for pid in holder.stdout.readline().split()]
        assert len(namespaces) == 2
        assert not any(namespace.samefile("/proc/self/ns/net") for namespace in namespaces)
        holder.kill()
    eventually(lambda: not any(namespace.exists() for namespace in namespaces))
