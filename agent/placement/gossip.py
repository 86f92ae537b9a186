"""What a device tells its neighbours, within its allowance, and what it makes of their news."""

from collections.abc import Collection, Iterator, Mapping

from agent.placement.allowance import NEWS, Allowance
from agent.placement.holdings import MAX_KEYS, Holdings
from agent.placement.messages import News, Words, encode
from agent.placement.neighbours import Neighbour, Neighbours
from agent.placement.prices import Prices
from agent.placement.request_log import RequestLog

_MAX_CHANGES = 4096
_KEYS_PER_MESSAGE = 4096
# All the neighbours' holdings together, at four bytes each.
_MAX_HEARD_KEYS = 2_000_000
_REVISIONS = 2**16
_NO_REVISION = -1
# A change of holdings is told at once. Requests alone wait until there are this many.
_REQUESTS_PER_MESSAGE = 8
_REACH_STEP = 24

Mail = list[tuple[list[str], bytes]]


class Gossip:
    def __init__(self, tag: int, neighbours: Neighbours, requests: RequestLog, allowance: Allowance) -> None:
        self._tag, self._neighbours, self._requests, self._allowance = tag, neighbours, requests, allowance
        self.prices = Prices()
        self.holdings = Holdings()
        # Whether a neighbour's identity or reach has changed since this was last cleared.
        self.surroundings_changed = False
        self._changes: list[tuple[int, bool]] = []
        self._revision = 0
        self._reach: dict[int, int] = {}
        self._reach_revision = 0
        # What the next message to one neighbour alone is to carry.
        self._questions: dict[Neighbour, Words] = {}
        self._answers: dict[Neighbour, Mapping[int, int]] = {}
        self._resends: set[Neighbour] = set()
        self._to_brief: set[Neighbour] = set()

    def note_change(self, added: Collection[int], removed: Collection[int]) -> None:
        self.holdings.change(added, removed)
        self._changes += [(key, False) for key in removed] + [(key, True) for key in added]
        self._revision += len(added) + len(removed)
        if len(self._changes) > 2 * _MAX_CHANGES:
            del self._changes[:-_MAX_CHANGES]

    def note_restored(self, keys: Collection[int]) -> None:
        self.holdings.change(keys, ())
        self._changes.clear()
        self._revision += 1

    def review_reach(self) -> None:
        reach = self._neighbours.reach()
        if any(abs(reach.get(tag, 0) - self._reach.get(tag, 0)) > _REACH_STEP for tag in reach | self._reach):
            self._reach = {tag: chance for tag, chance in reach.items() if chance > _REACH_STEP // 2}
            self._reach_revision += 1

    def ask(self, neighbour: Neighbour, wanted: Words) -> None:
        """Asks for the requests that this device has not heard of, and for copies of `wanted`."""
        self._questions = {neighbour: wanted}

    def brief(self, neighbour: Neighbour) -> None:
        """Tells it of the latest requests without waiting for more."""
        if neighbour.told and neighbour.told[1] < self._requests.own.end:
            self._to_brief.add(neighbour)

    def leave(self, neighbour: Neighbour) -> None:
        self._questions.pop(neighbour, None)
        self._answers.pop(neighbour, None)
        self._to_brief.discard(neighbour)
        self._resends.discard(neighbour)

    def outgoing(self) -> Mail:
        if not self._allowance.allows(NEWS):
            return []
        latest = revision, requests, reach = self._revision, self._requests.own.end, self._reach_revision
        singled_out = {*self._resends, *self._questions, *self._answers}
        alike: dict[object, list[Neighbour]] = {}
        for neighbour in self._neighbours.present.values():
            told = neighbour.told
            if neighbour in singled_out:
                alike[neighbour] = [neighbour]
            elif (
                not told
                or neighbour in self._to_brief
                or told[0] != revision
                or told[2] != reach
                or requests - told[1] >= _REQUESTS_PER_MESSAGE
            ):
                alike.setdefault(told, []).append(neighbour)
        self._to_brief.clear()
        mail: Mail = []
        for group in alike.values():
            for payload in map(encode, self._news_for(group[0])):
                mail.append(([neighbour.name for neighbour in group], payload))
                # A greeting is free, or the snapshot of a large cache would silence the device for hours.
                self._allowance.pay_for_message(payload, len(group) if group[0].told else 0)
            for neighbour in group:
                neighbour.told = latest
        return mail

    def receive(self, sender: Neighbour, news: News) -> None:
        tag, prices, since, until, added, removed, snapshot, resend, requests, reach, heard, _ = news
        if sender.tag != tag:
            self._recognise(sender, tag)
        if snapshot:
            sender.holdings, sender.revision = Holdings(), since
            self._resends.discard(sender)
        if since == sender.revision:
            sender.revision = until
        else:
            sender.revision = None
            self._resends.add(sender)
        if added or removed:
            sender.holdings.change(
                added, removed, min(MAX_KEYS, _MAX_HEARD_KEYS // len(self._neighbours.known))
            )
        sender.prices = prices
        for run in requests:
            self._requests.add(run, tag)
        if resend and sender.told:
            sender.told = (_NO_REVISION, sender.told[1], _NO_REVISION)
        if reach:
            self._neighbours.note_reach(sender, reach)
            self.surroundings_changed = True
        if heard:
            self._answers[sender] = heard

    def _recognise(self, sender: Neighbour, tag: int) -> None:
        if sender.tag is not None:  # it restarted, and has forgotten all that it was told
            sender.told = None
        sender.tag, sender.revision = tag, None
        self._neighbours.note_reach(sender, {})
        self.surroundings_changed = True
        self.review_reach()

    def _news_for(self, neighbour: Neighbour) -> Iterator[News]:
        revision, requests_told, reach_told = neighbour.told or (_NO_REVISION, 0, _NO_REVISION)
        behind = self._revision - revision
        snapshot = revision == _NO_REVISION or behind > min(
            len(self._changes), _MAX_CHANGES, len(self.holdings) + 16
        )
        if snapshot:
            added, removed = self.holdings.keys(), []
        else:
            changes = dict(self._changes[len(self._changes) - behind :])
            added = [key for key, held in changes.items() if held]
            removed = [key for key, held in changes.items() if not held]
        # A long snapshot is a chain of revisions that ends at the present one, so a lost part is noticed.
        while len(added) > _KEYS_PER_MESSAGE:
            until = (self._revision - (len(added) - 1) // _KEYS_PER_MESSAGE) % _REVISIONS
            part = tuple(added[-_KEYS_PER_MESSAGE:])
            yield News(self._tag, self.prices, revision % _REVISIONS, until, part, snapshot=snapshot)
            del added[-_KEYS_PER_MESSAGE:]
            revision, snapshot = until, False
        if neighbour in self._answers:
            requests = self._requests.unheard(self._answers.pop(neighbour))
        else:
            run = self._requests.since(self._tag, requests_told)
            requests = (run,) if run.marks else ()
        resend = neighbour in self._resends
        self._resends.discard(neighbour)
        yield News(
            self._tag,
            self.prices,
            revision % _REVISIONS,
            self._revision % _REVISIONS,
            tuple(added),
            tuple(removed),
            snapshot,
            resend,
            requests,
            # It names itself, so that a reach of nobody differs from no word of its reach.
            {self._tag: 0, **self._reach} if reach_told != self._reach_revision else {},
            self._requests.heard() if neighbour in self._questions else {},
            self._questions.pop(neighbour, ()),
        )
