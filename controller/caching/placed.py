"""Devices that run the real placement, and know only what its messages tell them."""

from agent.placement.allowance import question_bytes
from agent.placement.decision import HandOff
from agent.placement.device import Placement
from agent.placement.settings import PlacementSettings
from controller.caching.fleet import Fleet, Source
from models.demand.model import Predictor


class PlacedFleet(Fleet):
    def __init__(self, devices: int, cache_bytes: int, model: Predictor, settings: PlacementSettings) -> None:
        super().__init__(devices)
        self.devices = {
            str(device): Placement(str(device), cache_bytes, model, 0, settings) for device in range(devices)
        }
        self._settings = settings
        self._just_met: dict[str, None] = {}

    def meet(self, a: int, b: int, now_s: float) -> None:
        for one, other in ((str(a), str(b)), (str(b), str(a))):
            self.devices[one].meet(other, now_s)
            self._just_met[one] = None

    def part(self, a: int, b: int, now_s: float) -> None:
        self.devices[str(a)].leave(str(b), now_s)
        self.devices[str(b)].leave(str(a), now_s)

    def serve(self, device: int, item: int, size_bytes: int, now_s: float) -> Source:
        for name in self._just_met:
            self._gossip(name, now_s)
        self._just_met.clear()
        name, item_id = str(device), str(item)
        placement = self.devices[name]
        placement.request(item_id, size_bytes, now_s)
        source, hand_offs = Source.LOCAL, []
        if not placement.holds(item_id):
            found = self._found_near(placement, item_id) or self._found_by_relay(placement, item_id)
            source = Source.PEER if found else Source.ORIGIN
            hand_offs = placement.offer(item_id, size_bytes, now_s).hand_offs
        self._gossip(name, now_s)
        for hand_off in hand_offs:
            moved_bytes = self._push(name, hand_off, now_s)
            self.hand_off_bytes += moved_bytes
        return source

    def _found_near(self, placement: Placement, item: str) -> bool:
        for holder in placement.holders(item):
            if self.devices[holder].holds(item):
                return True
            self._count_question()
            placement.missing(holder, item)
        return False

    def _found_by_relay(self, placement: Placement, item: str) -> bool:
        for relay in placement.relays():
            self._count_question()
            if self.devices[relay].holds(item) or self._found_near(self.devices[relay], item):
                return True
        return False

    def _push(self, sender: str, hand_off: HandOff, now_s: float) -> int:
        """Returns the bytes that moved."""
        self._count_question()
        item, size_bytes, taker = hand_off
        decision = self.devices[taker].offer_hand_off(item, size_bytes, sender, now_s)
        self._gossip(taker, now_s)
        return size_bytes * decision.keep

    def _gossip(self, sender: str, now_s: float) -> None:
        for recipients, payload in self.devices[sender].outgoing(now_s):
            self.messages += len(recipients)
            self.control_bytes += len(recipients) * (len(payload) + self._settings.framing_bytes)
            for recipient in recipients:
                self.devices[recipient].receive(sender, payload, now_s)
            # Only a message for one device can ask for an answer. The others speak at their next request.
            if len(recipients) == 1:
                self._gossip(recipients[0], now_s)
                for copy in self.devices[recipients[0]].copies():
                    moved_bytes = self._push(recipients[0], copy, now_s)
                    self.prefetch_bytes += moved_bytes

    def _count_question(self) -> None:
        self.messages += 2
        self.control_bytes += question_bytes(self._settings)
