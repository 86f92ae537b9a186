"""The dashboard with 500 simulated devices, and with 500 real ones, in headless Chromium."""

import logging
import random
import time

from paho.mqtt.publish import multiple

from agent.mqtt import topics
from benchmarks.figures import Figures
from tests.controller.dashboard.browser import chromium, serve
from tests.controller.dashboard.client import fetch, report

DEVICES = 500
WATCH_S = 10

# The time between one painted frame and the next, for as long as we watch.
FRAME_GAPS = """ms => new Promise(done => {
    const times = [];
    const note = time => {
        times.push(time);
        time - times[0] < ms ? requestAnimationFrame(note) : done(times.slice(1).map((t, i) => t - times[i]));
    };
    requestAnimationFrame(note);
})"""


def watch(figures, page, view, meanwhile=lambda: None):
    probe = page.context.browser.new_browser_cdp_session()

    def cpu_s():
        return sum(process["cpuTime"] for process in probe.send("SystemInfo.getProcessInfo")["processInfo"])

    before_s, gaps_ms = cpu_s(), []
    for _ in range(WATCH_S // 5):
        meanwhile()
        gaps_ms += page.evaluate(FRAME_GAPS, 5000)
    figures.show(f"{view}: frames a second", 1000 * len(gaps_ms) / sum(gaps_ms), at_least=30)
    figures.show(f"{view}: time between frames, 99th percentile", sorted(gaps_ms)[-len(gaps_ms) // 100], "ms")
    figures.show(
        f"{view}: Chromium's CPU time for each frame", 1000 * (cpu_s() - before_s) / len(gaps_ms), "ms"
    )


def main():
    logging.getLogger("paho").setLevel(logging.CRITICAL)  # it reports its own goodbye as an error
    figures = Figures(f"Dashboard with {DEVICES} devices, at 1440 x 900, painted in software")
    with serve("crowd", f"--devices={DEVICES}", "--speed=5") as addresses, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(addresses["dashboard"])
        page.get_by_label("Inspect a device").select_option("7")
        watch(figures, page, "map")

        answers_ms = []
        for _ in range(50):
            start_s = time.perf_counter()
            frame = fetch(f"{addresses['dashboard']}api/frame?since=99999&device=7")
            answers_ms.append(1000 * (time.perf_counter() - start_s))
        figures.show("map: the controller's answer, median", sorted(answers_ms)[25], "ms", at_most=20)
        figures.show("map: its size, four times a second", len(frame) / 1000, "kB")

        def all_report():
            host, port = addresses["broker"].split(":")
            reports = [
                (topics.status(f"pi-{number}"), report(throughput_mbps=random.uniform(0, 50)), 1, False)
                for number in range(DEVICES)
            ]
            multiple(reports, hostname=host, port=int(port))

        page.get_by_role("link", name="Real devices").click()
        all_report()
        page.locator("#fleet tbody tr").nth(DEVICES - 1).wait_for()
        watch(figures, page, "real devices", all_report)
    figures.finish()


if __name__ == "__main__":
    main()
