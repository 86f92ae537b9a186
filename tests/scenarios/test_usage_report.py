"""A real daemon on two uplinks: what `report` says of an outage, and what a dashboard is told."""

import json
import subprocess

from controller.lab.hosts import Lab
from controller.lab.traffic import Client
from controller.lab.uplinks import PROBE_TARGET, SITE, Internet
from tests.controller.dashboard.client import ask
from tests.support import AGENT, CONTROLLER, eventually, needs


@needs("ip", "nft", "mosquitto", "mosquitto_sub", root=True)
def test_the_report_and_the_dashboard_tell_of_a_failover_and_name_no_url(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        f'steer = true\nname = "boat-pi"\nstate_dir = "state"\nprobe.targets = ["{PROBE_TARGET}"]\n'
        'links.wwan0.metered = true\nmqtt = {host = "127.0.0.1", report = true}'
    )
    with Lab() as lab:
        pi, internet = lab.host("pi"), Internet(lab)
        ethernet, modem = internet.uplink(pi, "eth0"), internet.uplink(pi, "wwan0")

        def verb(*words):
            return json.loads(pi.run(AGENT, *words, "--json", "--config", config, check=False).stdout or "{}")

        def shown():
            fleet = pi.call(lambda: ask("http://127.0.0.1:7080/api/devices?name=boat-pi"))
            return (fleet and fleet["device"]) or {}

        pi.start("mosquitto")
        eventually(lambda: pi.run("mosquitto_sub", "-t", "#", "-E", check=False).returncode == 0)
        overheard = pi.start("mosquitto_sub", "-t", "#", stdout=subprocess.PIPE, text=True)
        pi.start(CONTROLLER, "dashboard", "--config", config)
        daemon = pi.start(AGENT, "run", "--config", config)
        eventually(lambda: shown().get("link") == "eth0" and shown()["condition"] == "up")
        pi.run(
            AGENT, "get", f"http://{SITE}/address?private-item", "-o", tmp_path / "got", "--config", config
        )
        with Client(pi):
            ethernet.capture()
            eventually(lambda: shown()["link"] == "wwan0")
            eventually(lambda: verb("report")["links"].get("wwan0", {}).get("active_s", 0) > 1)
        assert shown()["switches"][-1]["reason"].startswith("link-down")

        live = verb("report")
        daemon.terminate()
        daemon.wait(60)
        saved = verb("report", "week")
        assert live["outages_avoided"] == saved["outages_avoided"] == 1
        assert 0 < live["metered_bytes"] <= saved["metered_bytes"] <= modem.counted_bytes()
        assert saved["origin_bytes"] == (tmp_path / "got").stat().st_size
        overheard.terminate()
        reports = overheard.communicate()[0]
    assert '"link":"wwan0"' in reports
    assert not [leak for leak in ("://", SITE, "private-item") if leak in reports]
