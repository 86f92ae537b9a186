"""What the driver's counters say of the access point in use and of its channel. No I/O."""

from dataclasses import dataclass

from radio_backends.wifi.nl80211 import Peer, Survey

SURVEY_S = 5.0


@dataclass(slots=True)
class Readings:
    peer: Peer | None = None
    retry_share: float | None = None
    survey: Survey | None = None
    airtime: float | None = None
    survey_due_s: float = 0.0

    def note_peer(self, peer: Peer | None) -> None:
        before, self.peer = self.peer, peer
        if not (before and peer and before.mac == peer.mac and peer.tx_retries is not None):
            self.retry_share = None
        elif (packets := (peer.tx_packets or 0) - (before.tx_packets or 0)) > 0:
            retries = max(0, peer.tx_retries - (before.tx_retries or 0))
            self.retry_share = retries / (retries + packets)

    def note_survey(self, survey: Survey | None, now_s: float) -> None:
        self.airtime = survey.airtime_since(self.survey) if survey else None
        self.survey, self.survey_due_s = survey, now_s + SURVEY_S
