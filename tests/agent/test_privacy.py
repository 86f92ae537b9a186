import pytest

from agent.privacy import without_urls


@pytest.mark.parametrize(
    ("said", "sent"),
    [
        ("link-down: captive portal; log in at /login?user=anna smith", "link-down: captive portal"),
        ("no answer from HTTPS://example.org/a b\nc", "no answer from "),
        ("wlan0/02:00:00:00:01:00", "wlan0/02:00:00:00:01:00"),
    ],
)
def test_urls_and_details_stay_on_the_device(said, sent):
    status = {"links": [{"problem": said, "rtt_ms": 3.5, "details": {"ssid": "home"}}]}
    assert without_urls(status) == {"links": [{"problem": sent, "rtt_ms": 3.5}]}
