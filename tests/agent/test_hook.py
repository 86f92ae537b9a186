import asyncio
import sys

from agent.hook import Hook
from radio_backends.contract import Health, Link, Rat, Sample


async def test_a_hung_modem_is_reported_with_back_off_and_its_name_stays_text(tmp_path):
    calls, name = tmp_path / "calls", "wwan0; $(touch injected)"
    script = (
        f"import os; print(os.environ['RAT_LINK'], os.environ['RAT_REASON'], file=open({str(calls)!r}, 'a'))"
    )
    hook = Hook([sys.executable, "-c", script], lambda: {"switches": []})
    for second in range(300):
        links = (
            Link("eth0", "wired", Rat.ETHERNET, Health.UP),
            Link(name, "modem", Rat.CELLULAR, Health.DOWN, problem=f"silent at {second}"),
        )
        hook.observe(Sample(links, "eth0"), second)
    running = asyncio.create_task(hook.run())
    while not calls.exists() or calls.read_text().count("\n") < 3:
        await asyncio.sleep(0.02)
    running.cancel()
    assert calls.read_text().splitlines() == [f"{name} silent at {second}" for second in (30, 90, 210)]
