"""Two members of a group on one LAN, each with an uplink of its own."""

from pathlib import Path
from tempfile import TemporaryDirectory

from agent.group.file import create_group_file
from controller.lab.daemon import Daemon, wait_for
from controller.lab.hosts import Lab, LabError
from controller.lab.uplinks import Internet

LEND = "[lending]\nlend = true"


class Neighbours:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.internet = lab, Internet(lab)
        self.lender, self.borrower = lab.host("lender"), lab.host("borrower")
        self.lent = self.internet.uplink(self.lender, "eth0")
        self.own = self.internet.uplink(self.borrower, "eth0")
        self.switch = lab.lan({self.lender: "10.99.0.1/24", self.borrower: "10.99.0.2/24"})
        self.group_file = Path(lab.enter_context(TemporaryDirectory())) / "group.pem"
        create_group_file(self.group_file)

    def start(self, lender_settings: str = LEND) -> tuple[Daemon, Daemon]:
        """The lender's daemon and the borrower's, once they have met."""
        member = f'[cache]\ngroup_file = "{self.group_file}"\n'
        lender = Daemon(self.lab, self.lender, member + lender_settings).start()
        borrower = Daemon(self.lab, self.borrower, member).start()
        if not wait_for(lambda: borrower.status()["services"]["group"]["neighbours"], 60):
            raise LabError(f"the members did not meet: {borrower.log.read_text()}")
        return lender, borrower
