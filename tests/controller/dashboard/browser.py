"""Chromium and a controller, for the tests and the benchmark."""

import json
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import CONTROLLER, program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@contextmanager
def serve(*arguments):
    """Yields the addresses of its dashboard and broker."""
    command = [CONTROLLER, "serve", "--attached", "--broker-port=0", "--listen=127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.communicate()
