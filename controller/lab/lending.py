"""Two members of a group on one LAN, each with an uplink of its own."""

import sys
from pathlib import Path
from subprocess import Popen
from typing import Any

from agent.control import NotRunning, ask
from agent.group.file import create_group_file
from controller.lab.hosts import Host, Lab
from controller.lab.uplinks import PROBE_TARGET, Internet

LENDER_ADDRESS, BORROWER_ADDRESS = "10.99.0.1", "10.99.0.2"


class Neighbours:
    def __init__(self, lab: Lab, folder: Path) -> None:
        self.folder, self.internet = folder, Internet(lab)
        self.lender, self.borrower = lab.host("lender"), lab.host("borrower")
        self.lent = self.internet.uplink(self.lender, "eth0")
        self.own = self.internet.uplink(self.borrower, "eth0")
        self.switch = lab.lan({self.lender: f"{LENDER_ADDRESS}/24", self.borrower: f"{BORROWER_ADDRESS}/24"})
        create_group_file(folder / "group.pem")

    def start_agent(self, host: Host, settings: str = "", **options: Any) -> Popen[Any]:
        config = self.folder / f"{host.name}.toml"
        config.write_text(
            f'name = "{host.name}"\nstate_dir = "{host.name}"\nsteer = true\n{settings}\n'
            f'[probe]\ntargets = ["{PROBE_TARGET}"]\n[cache]\ngroup_file = "group.pem"\n'
        )
        return host.start(sys.executable, "-m", "agent", "run", "--config", config, **options)

    def status(self, host: Host) -> dict[str, Any]:
        try:
            return ask(self.folder / f"{host.name}.toml", "status")
        except NotRunning:
            return {}

    def have_met(self) -> bool:
        statuses = map(self.status, (self.lender, self.borrower))
        return all(
            status and status["link"] and status["services"]["group"]["neighbours"] for status in statuses
        )
