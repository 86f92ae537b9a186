"""What a device tells its neighbours, within a budget, and what it makes of their news."""

from collections.abc import Collection, Iterator

from agent.placement.holdings import MAX_KEYS, Holdings
from agent.placement.messages import FRAMING_BYTES, News, Words, encode, key_of
from agent.placement.neighbours import Neighbour, Neighbours
from agent.placement.request_log import RequestLog
from agent.placement.settings import PlacementSettings
from models.demand.features import History

# A request for a smaller item earns as much budget as one for this size.
SMALL_ITEM_BYTES = 100_000
_MAX_SAVED_BYTES = 262_144
# Snapshots of large caches are sent whatever they cost, and must not silence a device for long.
_MAX_DEBT_BYTES = 16_384
_MAX_CHANGES = 4096
_KEYS_PER_MESSAGE = 4096
_REVISIONS = 2**16
_REQUESTS_PER_MESSAGE = 4
_REACH_STEP = 24

Mail = list[tuple[list[str], bytes]]


class Gossip:
    def __init__(
        self,
        tag: int,
        held: Collection[str],
        neighbours: Neighbours,
        history: History,
        settings: PlacementSettings,
        now_s: float,
    ) -> None:
        self.tag = tag
        self.floor = 0.0
        self.requests = RequestLog(tag)
        self._held, self._neighbours, self._history, self._settings = held, neighbours, history, settings
        self._changes: list[tuple[int, bool]] = []
        self._revision = 0
        self._reach: dict[int, int] = {}
        self._reach_revision = 0
        self._budget_bytes = 0.0
        self._budget_at_s = now_s
        # The fields to add to the next message for one neighbour alone.
        self._questions: dict[Neighbour, Words] = {}
        self._answers: dict[Neighbour, tuple[tuple[int, int], ...]] = {}

    def note_request(self, key: int, size_bytes: int) -> None:
        self.requests.add_own(key)
        self._budget_bytes += self._settings.control_share * max(size_bytes, SMALL_ITEM_BYTES)

    def note_change(self, key: int, held: bool) -> None:
        self._changes.append((key, held))
        self._revision += 1
        if len(self._changes) > _MAX_CHANGES:
            del self._changes[: _MAX_CHANGES // 2]

    def review_reach(self) -> None:
        reach = self._neighbours.reach()
        if any(abs(chance - self._reach.get(tag, 0)) > _REACH_STEP for tag, chance in reach.items()):
            self._reach = {tag: chance for tag, chance in reach.items() if chance > _REACH_STEP // 2}
            self._reach_revision += 1

    def ask(self, neighbour: Neighbour, wanted: Words) -> None:
        """Asks for the requests that this device has not heard of, and for copies of `wanted`."""
        self._questions = {neighbour: wanted}

    def outgoing(self, now_s: float) -> Mail:
        earned = self._settings.control_bytes_per_s * max(0, now_s - self._budget_at_s)
        self._budget_bytes, self._budget_at_s = min(self._budget_bytes + earned, _MAX_SAVED_BYTES), now_s
        if self._budget_bytes < 0:
            return []
        latest = (self._revision, self.requests.own.end, self._reach_revision)
        alike: dict[object, list[Neighbour]] = {}
        for neighbour in self._neighbours.present.values():
            told = neighbour.told
            if neighbour.needs_resend or neighbour in self._questions or neighbour in self._answers:
                alike[neighbour] = [neighbour]
            elif (
                not told
                or told[0] != latest[0]
                or told[2] != latest[2]
                or latest[1] - told[1] >= _REQUESTS_PER_MESSAGE
            ):
                alike.setdefault(told, []).append(neighbour)
        mail: Mail = []
        for group in alike.values():
            for payload in map(encode, self._news_for(group[0])):
                mail.append(([neighbour.name for neighbour in group], payload))
                self._budget_bytes -= len(group) * (len(payload) + FRAMING_BYTES)
            for neighbour in group:
                neighbour.told, neighbour.needs_resend = latest, False
        self._budget_bytes = max(self._budget_bytes, -_MAX_DEBT_BYTES)
        return mail

    def receive(self, sender: Neighbour, news: News) -> None:
        if sender.tag != news.tag:
            if sender.tag is not None:  # it restarted, and has forgotten all that it was told
                sender.told = None
            sender.tag, sender.revision, sender.reach = news.tag, None, {}
            self._neighbours.stale = True
            self.review_reach()
        if news.snapshot:
            sender.holdings, sender.needs_resend = Holdings(), False
        elif news.since != sender.revision:
            sender.needs_resend = True
        if news.added or news.removed:
            sender.holdings.change(news.added, news.removed)
        sender.revision, sender.floor = news.until, news.floor
        for run in news.requests:
            self._history.note_heard(self.requests.add(run, run.tag == news.tag))
        if news.resend:
            sender.told = None
        if news.reach:
            sender.reach = dict(news.reach)
            self._neighbours.stale = True
        if news.heard:
            self._answers[sender] = news.heard

    def leave(self, neighbour: Neighbour) -> None:
        self._questions.pop(neighbour, None)
        self._answers.pop(neighbour, None)

    def _news_for(self, neighbour: Neighbour) -> Iterator[News]:
        revision, requests_told, reach_told = neighbour.told or (-1, 0, -1)
        behind = self._revision - revision
        snapshot = revision < 0 or behind > min(len(self._changes), len(self._held) + 16)
        if snapshot:
            added, removed = [*map(key_of, self._held)][-MAX_KEYS:], []
        else:
            changes = dict(self._changes[len(self._changes) - behind :])
            added = [key for key, held in changes.items() if held]
            removed = [key for key, held in changes.items() if not held]
        # A long snapshot is a chain of revisions that ends at the present one, so a lost part is noticed.
        while len(added) > _KEYS_PER_MESSAGE:
            until = (self._revision - (len(added) - 1) // _KEYS_PER_MESSAGE) % _REVISIONS
            yield News(
                self.tag,
                self.floor,
                revision % _REVISIONS,
                until,
                tuple(added[-_KEYS_PER_MESSAGE:]),
                (),
                snapshot,
            )
            del added[-_KEYS_PER_MESSAGE:]
            revision, snapshot = until, False
        if neighbour in self._answers:
            requests = self.requests.unheard(self._answers.pop(neighbour))
        else:
            run = self.requests.since(self.tag, requests_told)
            requests = (run,) if run.keys else ()
        yield News(
            self.tag,
            self.floor,
            revision % _REVISIONS,
            self._revision % _REVISIONS,
            tuple(added),
            tuple(removed),
            snapshot,
            neighbour.needs_resend,
            requests,
            tuple(self._reach.items()) if reach_told != self._reach_revision else (),
            self.requests.heard() if neighbour in self._questions else (),
            self._questions.pop(neighbour, ()),
        )
