"""The bytes that a device may spend on control messages."""

from agent.placement.settings import PlacementSettings

# A request for a smaller item earns as much as one for this size.
SMALL_ITEM_BYTES = 100_000
_MAX_SAVED_BYTES = 262_144
# A question names an item by its SHA-256 and size, and the answer is one byte.
_QUESTION_BYTES = 41
# Who may run into how much debt: when bytes are short, the least useful messages stop first.
RELAYS, NEWS, HAND_OFFS = 0, 4096, 16_384


def question_bytes(settings: PlacementSettings) -> int:
    return 2 * settings.framing_bytes + _QUESTION_BYTES


class Allowance:
    def __init__(self, settings: PlacementSettings, now_s: float) -> None:
        self._settings = settings
        self._bytes = 0.0
        self._at_s = now_s

    def earn_by_request(self, size_bytes: int) -> None:
        self._bytes += self._settings.control_share * max(size_bytes, SMALL_ITEM_BYTES)

    def earn_by_time(self, now_s: float) -> None:
        earned = self._settings.control_bytes_per_s * max(0, now_s - self._at_s)
        self._bytes, self._at_s = min(self._bytes + earned, _MAX_SAVED_BYTES), now_s

    def allows(self, debt_bytes: int) -> bool:
        return self._bytes >= -debt_bytes

    def pay_for_message(self, payload: bytes, recipients: int) -> None:
        self._bytes -= recipients * (len(payload) + self._settings.framing_bytes)

    def pay_for_question(self) -> None:
        self._bytes -= question_bytes(self._settings)
