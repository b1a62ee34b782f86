"""Headless browsers. A Chromium page fails its test on any console error or outside request."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PLAYING = "[...document.querySelectorAll('audio')].map(a => !a.paused && a.currentTime > 0)"
PATIENCE_SECONDS = 120
expect.set_options(timeout=1000 * PATIENCE_SECONDS)


def _program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        stop = pytest.fail if os.environ.get("SHINGLE_REQUIRE_BROWSER") else pytest.skip
        stop(f"{names[0]} is not on PATH, so pages are not tested in it")
    return path


@contextmanager
def chromium():
    path = _program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@contextmanager
def watched_page(browser, url):
    """Requests may go to `url` and what lies under it. Others are stopped and noted."""
    faults = []

    def stop(route):
        faults.append(route.request.url)
        route.abort()

    def note(line):
        # A refusal by the service is logged too, but it is for the page to deal with.
        if line.type == "error" and not line.text.startswith("Failed to load resource"):
            faults.append(line.text)

    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        context.route(lambda address: not address.startswith((url, "blob:")), stop)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        yield page
    assert faults == []


def eventually(look):
    """Polls from outside: the pages' policy forbids the `eval` that Playwright's wait uses."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return seen


def wait_until_playing(page, number):
    """That player, and no other."""
    eventually(lambda: [n for n, on in enumerate(page.evaluate(PLAYING)) if on] == [number])


class Firefox:
    """Playwright drives only its own build, so Debian's is spoken to in its Marionette protocol."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # the greeting
        self.call("NewSession", timeouts={"implicit": 1000 * PATIENCE_SECONDS})

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert not error, error
        return (answer or {}).get("value")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def click(self, selector):
        self.call("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self._find(selector), text=text)

    def _find(self, selector):
        (reference,) = self.call("FindElement", using="css selector", value=selector).values()
        return reference

    def _receive(self):
        digits = b""
        while (digit := self._stream.read(1)).isdigit():
            digits += digit
        return json.loads(self._stream.read(int(digits)))


@contextmanager
def firefox(folder):
    """Its profile and its downloads go into `folder`."""
    profile, port = folder / "profile", folder / "profile" / "MarionetteActivePort"
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,  # it has no business beyond loopback
        "dom.ipc.processPrelaunch.enabled": False,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
    }
    profile.mkdir()
    lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [_program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    environment = os.environ | {"HOME": str(folder)}
    with subprocess.Popen([*command, "--profile", profile], env=environment) as process:
        try:
            address = "127.0.0.1", int(eventually(lambda: port.exists() and port.read_text()))
            with (
                socket.create_connection(address, 2 * PATIENCE_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
