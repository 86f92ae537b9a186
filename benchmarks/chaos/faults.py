"""Each fault is injected on entering and healed on leaving, so that faults can overlap."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from benchmarks.chaos.invariants import Watch
from benchmarks.chaos.rig import Member, Rig
from controller.lab.daemon import wait_for
from controller.lab.hosts import port
from controller.lab.uplinks import Uplink


@dataclass(frozen=True)
class Scene:
    rig: Rig
    watch: Watch
    member: Member
    rng: random.Random

    def uplink(self) -> Uplink:
        """Mostly the one in use, since the loss of a spare is no test."""
        active = self.member.status().get("link")
        odds = [4 if uplink.interface == active else 1 for uplink in self.member.uplinks]
        return self.rng.choices(self.member.uplinks, odds)[0]


@contextmanager
def _broken(uplink: Uplink, fault: Callable[[Uplink], None]) -> Iterator[None]:
    fault(uplink)
    yield
    uplink.heal()


def carrier_lost(scene: Scene) -> AbstractContextManager[None]:
    return _broken(scene.uplink(), Uplink.cut_carrier)


def black_hole(scene: Scene) -> AbstractContextManager[None]:
    return _broken(scene.uplink(), Uplink.black_hole)


def heavy_loss(scene: Scene) -> AbstractContextManager[None]:
    return _broken(scene.uplink(), lambda uplink: uplink.lose(scene.rng.uniform(0.3, 0.7)))


@contextmanager
def flapping(scene: Scene) -> Iterator[None]:
    uplink = scene.uplink()
    for _ in range(3):
        with _broken(uplink, scene.rng.choice([Uplink.cut_carrier, Uplink.black_hole])):
            time.sleep(scene.rng.uniform(0, 0.2))
    yield


@contextmanager
def unplugged(scene: Scene) -> Iterator[None]:
    (uplink := scene.uplink()).unplug()
    yield
    uplink.plug_in()


@contextmanager
def all_links_lost(scene: Scene) -> Iterator[None]:
    first, second = scene.rng.sample(scene.member.uplinks, 2)
    with _broken(second, Uplink.black_hole):
        with scene.watch.excused(scene.member), _broken(first, Uplink.black_hole):
            time.sleep(scene.rng.uniform(0.2, 1))
        yield


@contextmanager
def killed(scene: Scene) -> Iterator[None]:
    member = scene.member
    with scene.watch.without_daemon(member):
        member.process.kill()
        member.process.wait()
        scene.watch.expect_untouched_routing(member)
        yield
        member.start()
        scene.watch.expect_ready(member)


@contextmanager
def started_on_a_read_only_disk(scene: Scene) -> Iterator[None]:
    member = scene.member
    with killed(scene):
        member.host.run("mount", "-o", "remount,ro", member.disk)
        member.start()
        untouched = scene.rig.untouched[member.name]
        scene.watch.expect(
            wait_for(lambda: member.routing() != untouched, 30), f"{member.name} did not steer"
        )
        with black_hole(scene):
            scene.watch.wait_until_online(member)
        scene.watch.expect(member.process.poll() is None, f"{member.name} gave up on a read-only disk")
        member.process.terminate()
        member.process.wait()
        member.host.run("mount", "-o", "remount,rw", member.disk)
    yield


@contextmanager
def broker_restarted(scene: Scene) -> Iterator[None]:
    scene.rig.broker.kill()
    scene.rig.broker.wait()
    yield
    scene.rig.start_broker()


@contextmanager
def clock_jumped(scene: Scene) -> Iterator[None]:
    # It stays wrong, as a Pi's does. Replaced in one step, since the daemon reads it at any moment.
    (clock := scene.member.clock.with_suffix(".new")).write_text(
        f"{scene.rng.choice([-1, 1]) * int(10 ** scene.rng.uniform(1, 8.5)):+d}"
    )
    clock.replace(scene.member.clock)
    yield


@contextmanager
def disk_full(scene: Scene) -> Iterator[None]:
    filler = scene.member.outside / "filler"
    with suppress(OSError):
        filler.write_bytes(bytes(48 << 20))
    yield
    filler.unlink(missing_ok=True)


@contextmanager
def disk_read_only(scene: Scene) -> Iterator[None]:
    # A disk with files open for writing cannot be remounted, so its folders and files are frozen instead.
    scene.member.host.run("chattr", "-Rf", "+i", scene.member.disk, check=False)
    yield
    scene.member.host.run("chattr", "-Rf", "-i", scene.member.disk, check=False)


@contextmanager
def neighbour_left(scene: Scene) -> Iterator[None]:
    scene.rig.switch.ip(f"link set {port(scene.member.host)} down")
    yield
    scene.rig.switch.ip(f"link set {port(scene.member.host)} up")


@contextmanager
def neighbour_stalled(scene: Scene) -> Iterator[None]:
    scene.member.process.send_signal(signal.SIGSTOP)
    yield
    scene.member.process.send_signal(signal.SIGCONT)


@contextmanager
def neighbour_holds_wrong_bytes(scene: Scene) -> Iterator[None]:
    for path in scene.member.outside.glob("cache/items/*/*"):
        with suppress(OSError), path.open("r+b") as file:
            file.seek(scene.rng.randrange(max(1, path.stat().st_size - 8)))
            file.write(scene.rng.randbytes(8))
    yield


LINKS, PROCESS, DISK = "links", "process", "disk"

#: Each fault's odds, and the parts of its device that no other fault may touch meanwhile.
FAULTS = {
    carrier_lost: (10, {LINKS}),
    black_hole: (10, {LINKS}),
    heavy_loss: (5, {LINKS}),
    flapping: (3, {LINKS}),
    unplugged: (4, {LINKS}),
    all_links_lost: (2, {LINKS}),
    killed: (3, {LINKS, PROCESS, DISK}),
    started_on_a_read_only_disk: (0.5, {LINKS, PROCESS, DISK}),
    broker_restarted: (4, set()),
    clock_jumped: (5, set()),
    disk_full: (5, {DISK}),
    disk_read_only: (4, {DISK}),
    neighbour_left: (5, {"lan"}),
    neighbour_stalled: (4, {LINKS, PROCESS}),
    neighbour_holds_wrong_bytes: (5, set()),
}
