import re
import subprocess

import pytest
from paho.mqtt.publish import single
from playwright.sync_api import expect

from agent.mqtt import topics
from tests.controller.dashboard.browser import chromium, serve
from tests.controller.dashboard.client import ask, report
from tests.support import CONTROLLER, eventually, needs

pytestmark = needs("chromium")
expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="alert(1)"><b>$&</b>/+#'
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
# Chromium paints in software here, so every test is spared the animation.
CALM = {"reduced_motion": "reduce"}


@pytest.fixture(scope="module")
def addresses():
    with serve("healthy", "--devices=16", "--speed=5") as addresses:
        yield addresses


# Not wider than a test: while Playwright runs, no asyncio test can.
@pytest.fixture
def visit():
    mishaps = []
    with chromium() as browser:

        def visit(address, **options):
            page = browser.new_page(**CALM | options)
            page.set_default_timeout(60_000)
            page.on("pageerror", mishaps.append)
            page.on("request", lambda sent: sent.url.startswith(address) or mishaps.append(sent.url))
            page.on("console", lambda line: "Content Security" in line.text and mishaps.append(line.text))
            page.goto(address)
            return page

        yield visit
    assert mishaps == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_user_fails_a_station_pauses_and_asks_a_device_why(visit, addresses):
    page = visit(addresses["dashboard"])
    expect(page.locator("#headline")).to_contain_text(re.compile(r"\d× the throughput of wifi-first"))

    def frame():
        return ask(f"{addresses['dashboard']}api/frame")

    devices = frame()["devices"]["station"]
    busiest = max(set(devices), key=devices.count)
    row = page.locator("#stations tbody tr").nth(busiest)
    page.locator("#map .station").nth(busiest).click()
    page.get_by_role("button", name="Fail", exact=True).click()
    expect(row).to_contain_text("failed")
    expect(row.locator("td").nth(1)).to_have_text("0")
    page.get_by_role("button", name="Normal").click()
    expect(row).not_to_contain_text("failed")

    page.get_by_label("Speed").select_option("2")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    still = frame()
    assert (still["paused"], still["speed"]) == (True, 2)

    # The close-up is centred on the chosen device, which tells where to click it.
    device = devices.index(busiest)
    page.get_by_label("Inspect a device").select_option(str(device))
    page.get_by_role("button", name="Zoom in").click()
    page.keyboard.press("Escape")
    expect(page.locator("#inspector")).to_be_hidden()
    box = page.locator("#map canvas").bounding_box()
    centre = {"clientX": box["x"] + box["width"] / 2, "clientY": box["y"] + box["height"] / 2}
    page.locator("#map canvas").dispatch_event("click", centre)
    expect(page.locator("#inspector h2")).to_contain_text(f"simulated {device} ")
    expect(page.locator("#inspector .switches")).to_contain_text(re.compile(r"\w → \w+ (the|it) \w+"))
    expect(page.locator("#inspector .heat .now").first).to_be_visible()
    assert frame()["step"] == still["step"]

    page.set_viewport_size(PHONE["viewport"])
    eventually(lambda: fits(page))
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_real_devices_show_without_a_simulation_and_their_names_stay_text(visit, addresses):
    host, port = addresses["broker"].split(":")
    command = [CONTROLLER, "dashboard", "--broker", addresses["broker"], "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dashboard:
        try:
            address = dashboard.stdout.readline().split()[-1]
            page = visit(address, **PHONE)
            expect(page.get_by_text("No real device is reporting")).to_be_visible()
            expect(page.get_by_text("Listening to the broker")).to_be_visible()

            learned = {"features": [MARKUP], "states": [[]], "q": {"__proto__": [0.5], MARKUP: [-1, 2]}}
            reports = {
                "boat-pi": report(),
                MARKUP: report(MARKUP * 5, "degraded", problem=MARKUP, reason="constructor", learned=learned),
            }

            def both_shown():
                for name, payload in reports.items():
                    single(topics.status(name), payload, qos=1, hostname=host, port=int(port))
                return page.locator("#fleet tbody tr").count() == 2

            eventually(both_shown)
            expect(page.locator("#fleet td.name")).to_have_text([MARKUP, "boat-pi"])
            expect(page.locator("#fleet-totals")).to_contain_text("88 MB")
            page.locator("#fleet td.name").first.click()
            expect(page.locator("#fleet-inspector")).to_contain_text("the last link went down: no carrier")
            expect(page.locator("#fleet-inspector p.failed")).to_have_text(MARKUP)
            assert page.locator("main img").count() == 0
            assert fits(page)
            page.get_by_label("Filter").fill("ETH")
            expect(page.locator("#fleet td.name")).to_have_text(["boat-pi"])
        finally:
            dashboard.terminate()
    expect(page.get_by_role("alert")).to_contain_text("The controller has stopped")
