"""What must hold whatever is injected."""

import hashlib
import itertools
import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from agent.cache.get_client import get
from agent.errors import UserError
from benchmarks.chaos.rig import Member, Rig
from controller.lab.daemon import wait_for
from controller.lab.vpn import INSIDE

PATIENCE_S = 30


class Watch:
    def __init__(self, rig: Rig, offline_limit_s: float) -> None:
        self._rig, self._offline_limit_s = rig, offline_limit_s
        self.violations: list[str] = []
        self.doing = "starting"
        self.longest_offline_s = 0.0
        self.downloads: Counter[str] = Counter()
        self._online_s = dict.fromkeys(rig.members, time.monotonic())
        self._down: set[Member] = set()

    def expect(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.violations.append(f"{self.doing}: {otherwise}")
            print(f"  VIOLATION {self.violations[-1]}", flush=True)

    def wait_until_online(self, member: Member) -> None:
        """Waits for a new answer, then reviews every gap between answers since the last review."""
        # Answers that were already on their way prove nothing.
        after_s = time.monotonic() + 0.06
        wait_for(lambda: member.client.answers and member.client.answers[-1].at_s > after_s, PATIENCE_S)
        self._review(member)

    @contextmanager
    def excused(self, member: Member) -> Iterator[None]:
        """No link works meanwhile."""
        self._review(member)
        yield
        self._online_s[member] = time.monotonic()

    @contextmanager
    def without_daemon(self, member: Member) -> Iterator[None]:
        self._down.add(member)
        yield
        self._down.remove(member)

    def expect_untouched_routing(self, member: Member) -> None:
        untouched = self._rig.untouched[member.name]
        wait_for(lambda: member.routing() == untouched, PATIENCE_S)
        left = member.routing() ^ untouched
        self.expect(not left, f"{member.name} left routing changed: {sorted(left)}")

    def expect_ready(self, member: Member) -> None:
        self.expect(wait_for(member.is_ready, PATIENCE_S), f"{member.name} did not come back")

    def review_all(self) -> None:
        for member in self._rig.members:
            self.wait_until_online(member)
            if member not in self._down and member.process.poll() is not None:
                self.expect(False, f"{member.name} ended by itself: {member.log.read_text()[-1500:]}")
                member.start()

    def finish(self) -> None:
        self.doing = "at the end"
        self.expect(not (leaked := self._rig.leaked_packets()), f"{leaked} packets went round the VPN")
        for member in self._rig.members:
            self.expect_ready(member)
            for url in list(self._rig.digests)[:4]:
                self.expect(self._download(member, url, None), f"{member.name} cannot fetch {url}")
            member.process.terminate()
            self.expect(member.process.wait(PATIENCE_S) == 0, f"{member.name} did not stop cleanly")
            self.expect_untouched_routing(member)
            set_aside = [path.name for path in member.outside.rglob("*.damaged*")]
            self.expect(not set_aside, f"{member.name} could not open {set_aside}")
            log = member.log.read_text()
            self.expect(
                "Traceback" not in log, f"{member.name} logged {log[log.find('Traceback') - 200 :][:2500]}"
            )

    @contextmanager
    def downloading(self, seed: int) -> Iterator[None]:
        """Keeps every member fetching, so that faults land in the middle of transfers."""
        stop = threading.Event()

        def keep_fetching(member: Member, rng: random.Random) -> None:
            while not stop.wait(rng.uniform(0, 0.5)):
                url, digest = rng.choice(list(self._rig.digests.items()))
                self._download(member, url, rng.choice([digest, None]))

        threads = [
            threading.Thread(target=keep_fetching, args=(member, random.Random(f"{seed} {member.name}")))
            for member in self._rig.members
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for member in self._rig.members:
                member.process.send_signal(signal.SIGCONT)
            for thread in threads:
                thread.join()

    def _download(self, member: Member, url: str, digest: str | None) -> bool:
        target = member.folder / "download"
        try:
            result = get(member.outside, url, digest, target, lambda *_: None)
        except (UserError, OSError) as error:
            cause = "its daemon was down" if member in self._down else re.sub(r"http://\S+ ", "", str(error))
            self.downloads[f"refused: {cause:.70}"] += 1
            return False
        right = hashlib.sha256(target.read_bytes()).hexdigest() == self._rig.digests[url]
        self.expect(right, f"{member.name} took wrong bytes for {url}")
        self.downloads["whole"] += 1
        self.downloads["with a neighbour's bytes"] += bool(result["peer_bytes"])
        return True

    def _review(self, member: Member) -> None:
        answers = member.client.since(self._online_s[member])
        times_s = [self._online_s[member], *(answer.at_s for answer in answers), time.monotonic()]
        offline_s = max(later - earlier for earlier, later in itertools.pairwise(times_s))
        self._online_s[member] = times_s[-2] if answers else times_s[-1]
        self.longest_offline_s = max(self.longest_offline_s, offline_s)
        self.expect(offline_s <= self._offline_limit_s, f"{member.name} was offline for {offline_s:.1f} s")
        bare = {answer.address for answer in answers} - {INSIDE}
        self.expect(member.may_leak or not bare, f"{member.name} was seen outside its VPN, as {bare}")
