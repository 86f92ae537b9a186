"""Which account a link's bytes go to, as modems come and go under the same few interface names. No I/O."""

from collections.abc import Collection, Mapping

from agent.budget.ledger import MAX_ACCOUNTS, Account, Reading
from radio_backends.contract import Link, Rat
from radio_backends.modem.readings import NETWORK_PREFIX
from radio_backends.netlink.settings import LinkSettings

UNSET = LinkSettings()


class Accounts:
    """Each is named for the interface on which it was opened, and has that interface's settings."""

    def __init__(self, by_name: dict[str, Account], links: Mapping[str, LinkSettings]) -> None:
        self.by_name, self._links = by_name, links

    def settings_of(self, name: str) -> LinkSettings:
        return self._links.get(name.partition(" ")[0], UNSET)

    def concern(self, link: Link) -> bool:
        """False for a link that cannot have an account, so that its counter need not be read."""
        return (
            link.metered or link.rat is Rat.CELLULAR or bool({*self.by_name, *self._links} & {link.interface})
        )

    def name_for(
        self, link: Link, interface: str, reading: Reading, present: Collection[object]
    ) -> str | None:
        """Opens an account for a link that needs one."""
        name = self._known(link, interface, reading, present) or interface
        account = self.by_name.get(name)
        if account and _identified(account.network) and account.network != link.network:
            if not _identified(link.network):  # ModemManager has yet to say which modem this is
                return name
            name, account = f"{interface} {link.network}", None
        if not account:
            if not (self._budgeted(name) or link.metered):
                return None
            spare = [other for other in self.by_name if self.settings_of(other) is UNSET]
            if len(self.by_name) >= MAX_ACCOUNTS and spare:
                del self.by_name[spare[0]]
            account = self.by_name.setdefault(name, Account(network=link.network))
        account.network = link.network
        return name

    def _known(self, link: Link, interface: str, reading: Reading, present: Collection[object]) -> str | None:
        def booked_bytes(name: str) -> int:
            """How far the account has followed this very counter; -1 if not at all."""
            last = self.by_name[name].reading
            return last.count_bytes if last and last.life == reading.life else -1

        def fits(name: str) -> bool:
            same_network = self.by_name[name].network == link.network
            if _identified(link.network):
                return same_network
            return booked_bytes(name) >= 0 or (
                same_network and link.rat is Rat.CELLULAR and name not in present
            )

        # A budget is never escaped by way of an older account that has none.
        names = [
            name for name in self.by_name if fits(name) and self._budgeted(name) >= self._budgeted(interface)
        ]
        return max(names, key=lambda name: (self._budgeted(name), booked_bytes(name)), default=None)

    def _budgeted(self, name: str) -> bool:
        return self.settings_of(name).monthly_budget_bytes is not None


def _identified(network: str) -> bool:
    return network.startswith(NETWORK_PREFIX)
