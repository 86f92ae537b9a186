"""A device on a bench: its links give what the test says, and its selector steers."""

from dataclasses import replace

import numpy as np

from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from radio_backends.contract import Health, Link, Rat, Sample


def link(name, **figures):
    return Link(**{"name": name, "network": name, "rat": Rat.OTHER, "health": Health.UP} | figures)


def access_point(name, **figures):
    usual = {"rat": Rat.WIFI, "station": name, "phy_mbps": 54, "signal_dbm": -50, "switch_cost_s": 0.2}
    return link(name, **usual | figures)


class Bench:
    def __init__(self, *links, active=None, seed=0, **settings):
        self.selector = DeviceSelector(SelectionSettings(**settings), np.random.default_rng(seed))
        self.links = {each.name: each for each in links}
        self.active = active or links[0].name
        self.now_s, self.switches, self.loads = 1000.0, 0, {}
        self._noise = np.random.default_rng(seed)

    def change(self, name, **figures):
        self.links[name] = replace(self.links[name], **figures)

    def tick(self, mbps=0.0, backlogged=False, after_s=1.0):
        self.now_s += after_s
        links = [
            replace(x, throughput_mbps=mbps) if x.name == self.active else x for x in self.links.values()
        ]
        self.choice = self.selector.decide(
            Sample(tuple(links), self.active, backlogged), self.loads, self.now_s
        )
        if job := self.selector.refit_job(self.now_s):
            self.selector.adopt(job())
        if self.choice.link not in (None, self.active):
            self.active, self.switches = self.choice.link, self.switches + 1
        return self.active

    def download(self, seconds, noise=0.03, **mbps):
        """The link in use after each second of wanting all there is."""
        return [self.tick(mbps[self.active] * self._noise.lognormal(0, noise), True) for _ in range(seconds)]

    def idle(self, seconds):
        return [self.tick() for _ in range(seconds)]

    def why(self):
        return {verdict.link: verdict.why for verdict in self.selector.explain()}
