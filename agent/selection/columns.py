"""Gives each network a column of the observation, for as long as there is room."""

from collections.abc import Sequence

from radio_backends.contract import Link, Sample

MAX_NETWORKS = 64


class Columns:
    def __init__(self) -> None:
        #: The longest unseen comes first.
        self.of_network: dict[str, int] = {}

    def assign(self, sample: Sample) -> tuple[dict[int, Link], list[int]]:
        """The links by column, and the columns that were taken from a forgotten network."""
        by_network: dict[str, Link] = {}
        for link in _most_useful(sample):
            # Two adapters can lead to one network.
            by_network[f"{link.network} {link.name}" if link.network in by_network else link.network] = link
        for network in by_network:
            if network in self.of_network:
                self.of_network[network] = self.of_network.pop(network)
        renewed = []
        for network in by_network:
            if network not in self.of_network:
                column = len(self.of_network)
                if column == MAX_NETWORKS:
                    column = self.of_network.pop(next(iter(self.of_network)))
                    renewed.append(column)
                self.of_network[network] = column
        return {self.of_network[network]: link for network, link in by_network.items()}, renewed


def _most_useful(sample: Sample) -> Sequence[Link]:
    if len(sample.links) <= MAX_NETWORKS:
        return sample.links

    def use(link: Link) -> tuple[bool, int, float]:
        return link.name == sample.active, link.health, link.signal_dbm or 0.0

    return sorted(sample.links, key=use, reverse=True)[:MAX_NETWORKS]
