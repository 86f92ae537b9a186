"""A radio's access points, as links."""

from dataclasses import dataclass, replace

from radio_backends.contract import Health, Link, Rat
from radio_backends.load import StationLoad
from radio_backends.wifi.neighbourhood import Rival
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.radio import Radio

LOAD_VALID_S = 30.0
# The radio's own streams and width may be fewer than an access point's.
LEAST_SHARE_OF_GUESS = 0.25


@dataclass(slots=True)
class Costs:
    """Seconds without service. These are guesses, until moves have been timed."""

    roam_s: float = 0.3
    join_s: float = 3.0  # another network, with a new address

    def of(self, rival: Rival) -> float:
        return self.roam_s if rival.network.current else self.join_s

    def note(self, rival: Rival, took_s: float) -> None:
        if rival.network.current:
            self.roam_s += (took_s - self.roam_s) / 2
        else:
            self.join_s += (took_s - self.join_s) / 2


def link_name(radio: Radio, point: AccessPoint) -> str:
    return f"{radio.name}/{point.bssid}"


def joined_link(radio: Radio, point: AccessPoint, probed: Link, now_s: float, *, settled: bool) -> Link:
    """The interface's own link, under the name of the access point that it uses.

    Until it has `settled` after a move, its traffic is partly another's, and its bit rate a handshake's.
    """
    readings = radio.readings
    peer, noise_dbm = readings.peer, readings.survey.noise_dbm if readings.survey else None
    signal_dbm = (peer.signal_dbm if peer else None) or point.signal_dbm
    figures = {
        "tx_mbps": peer.tx_mbps if peer else None,
        "rx_mbps": peer.rx_mbps if peer else None,
        "retry_share": readings.retry_share,
    }
    # The last frame in one direction may have been a broadcast, at the lowest rate.
    measured_mbps = max(figures["tx_mbps"] or 0, figures["rx_mbps"] or 0)
    return replace(
        probed,
        name=link_name(radio, point),
        network=f"wifi:{point.bssid}",
        rat=Rat.WIFI,
        station=point.bssid,
        load=_load(point, now_s - radio.current_heard_s, readings.airtime),
        signal_dbm=signal_dbm,
        sinr_db=signal_dbm - noise_dbm if signal_dbm and noise_dbm else None,
        throughput_mbps=probed.throughput_mbps if settled else None,
        capacity_mbps=probed.capacity_mbps if settled else None,
        phy_mbps=(settled and measured_mbps) or _guess_mbps(point, signal_dbm),
        details={
            **probed.details,
            **_details(point),
            **{name: round(value, 3) for name, value in figures.items() if value is not None},
        },
    )


def rival_link(radio: Radio, rival: Rival, joined: Link, costs: Costs, now_s: float) -> Link:
    point, age_s = rival.heard.point, now_s - rival.heard.at_s
    phy_mbps = _guess_mbps(point, point.signal_dbm)
    # Scaled as the guess for the access point in use compares with its real rate, so that the two are alike.
    own_guess_mbps = _guess_mbps(radio.current, joined.signal_dbm) if radio.current else None
    if phy_mbps and own_guess_mbps and joined.phy_mbps:
        phy_mbps *= min(max(joined.phy_mbps / own_guess_mbps, LEAST_SHARE_OF_GUESS), 1)
    barred = joined.health is Health.BARRED
    return Link(
        name=link_name(radio, point),
        network=f"wifi:{point.bssid}",
        rat=Rat.WIFI,
        health=Health.BARRED if barred else rival.health,
        problem=joined.problem if barred else rival.problem,
        metered=rival.metered,
        switch_cost_s=costs.of(rival),
        interface=radio.name,
        station=point.bssid,
        load=_load(point, age_s),
        signal_dbm=point.signal_dbm,
        phy_mbps=phy_mbps,
        details={**_details(point), "heard_s_ago": round(age_s)},
    )


def _guess_mbps(point: AccessPoint, signal_dbm: float | None) -> float | None:
    return None if signal_dbm is None else point.elements.phy_mbps(signal_dbm)


def _details(point: AccessPoint) -> dict[str, str | float]:
    return {"ssid": point.elements.ssid.decode(errors="backslashreplace"), "channel_mhz": point.mhz}


def _load(point: AccessPoint, age_s: float, measured_airtime: float | None = None) -> StationLoad | None:
    told = point.elements if age_s < LOAD_VALID_S else None
    airtime = told.airtime if told and measured_airtime is None else measured_airtime
    devices = told.devices if told else None
    if airtime is None and devices is None:
        return None
    return StationLoad(station=point.bssid, airtime=airtime, devices=devices)
