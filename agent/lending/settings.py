"""The `[lending]` table."""

from radio_backends.settings import Settings


class LendingSettings(Settings):
    lend: bool = False  # let members whose links are dead use this device's unmetered uplink
    borrow: bool = True  # while steering, use a member's when this device's links are dead
