import asyncio
import json
import sys

import aiohttp
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from agent.config import Config
from agent.device import Device
from agent.selection.device import DeviceSelector
from tests.support import free_port, run

LINK = 'cafe "5G" \\ {x}'


async def test_prometheus_reads_what_the_daemon_knows(tmp_path):
    trace, port = tmp_path / "trace.csv", free_port()
    quoted = LINK.replace('"', '""')
    rows = [f'{second},"{quoted}",wifi,-60,8' for second in range(2000)]
    trace.write_text("\n".join(["time_s,link,rat,signal_dbm,throughput_mbps", *rows]))
    config = Config(
        backend="replay", tick_s=0.02, replay={"trace": trace}, metrics={"listen": f"127.0.0.1:{port}"}
    )
    device = Device(config, DeviceSelector(config.selection, np.random.default_rng(0)), None)
    task = asyncio.create_task(device.run())
    while device.loop.ticks < 10 and not task.done():
        await asyncio.sleep(0.01)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        text = await (await session.get("/metrics")).text()
        assert (await session.get("/metrics", headers={"Host": "elsewhere.example"})).status == 403
    task.cancel()
    await asyncio.wait([task])

    samples = {each.name: each for family in text_string_to_metric_families(text) for each in family.samples}
    assert samples["rat_agent_link_active"].labels == {"link": LINK, "rat": "wifi"}
    assert samples["rat_agent_link_health"].value == 2
    assert samples["rat_agent_link_signal_dbm"].value == -60
    assert samples["rat_agent_link_throughput_bytes_per_second"].value == 1_000_000
    assert samples["rat_agent_ticks_total"].value >= 10
    assert "rat_agent_link_loss_ratio" not in samples


def test_the_library_is_loaded_only_when_metrics_are_on():
    script = (
        "import json, sys; from agent import config, wiring;"
        "wiring.build(config.Config(backend='simulated'), dict, wiring.Lasting()); "
        "print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(run(sys.executable, "-c", script).stdout)
    assert "agent.wiring" in modules
    assert "prometheus_client" not in modules
