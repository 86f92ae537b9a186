import csv
import json

from controller.lab.daemon import Daemon
from controller.lab.traffic import Download
from tests.support import AGENT, CONTROLLER, run


def test_doctor_names_each_trouble_with_its_remedy_and_changes_nothing(scene):
    scene.first.capture()
    scene.device.sysctl("ipv4/conf/all/rp_filter", 1)
    before = scene.routing()
    done = Daemon(scene.lab, scene.device, steer=False).verb("doctor", "--json")
    findings = {finding["check"]: finding for finding in json.loads(done.stdout)["findings"]}
    failed = {check: finding["remedy"] for check, finding in findings.items() if not finding["ok"]}
    assert failed.keys() == {"rp_filter", "probes on eth0 (IPv4)", "probes on eth1 (IPv4)"}
    assert "rat-agent pin eth0" in failed["probes on eth0 (IPv4)"]
    assert {"privileges", "vpn", "resolver", "probe targets"} < findings.keys()
    assert done.returncode == 1
    assert scene.routing() == before


def test_record_leaves_a_spares_throughput_unknown_and_replay_reads_it(scene, tmp_path):
    scene.first.shape(mbps=5)
    trace, idle = tmp_path / "trace.csv", Daemon(scene.lab, scene.device, steer=False)
    with Download(scene.device):
        assert idle.verb("record", trace, "--seconds", 2).returncode == 0
    rows = list(csv.DictReader(trace.read_text().splitlines()))
    assert [row["throughput_mbps"] for row in rows if row["link"] == "eth1"] == ["", ""]
    assert all(0 < float(row["throughput_mbps"]) < 7 for row in rows if row["link"] == "eth0")
    replayed = run(AGENT, "replay", trace, "--json")
    assert json.loads(replayed.stdout)["policies"]["learner"]["mbps"] > 0
    assert "--force" in idle.verb("record", trace).stderr


def test_the_show_fails_over(scene):
    done = scene.device.run(CONTROLLER, "failover", "carrier", "--json")
    (shown,) = json.loads(done.stdout)["failovers"]
    assert "no carrier" in shown["reason"]
