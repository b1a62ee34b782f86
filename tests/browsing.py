"""A headless Chromium page that fails its test on any console error or outside request."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PLAYING = "[...document.querySelectorAll('audio')].map(a => !a.paused && a.currentTime > 0)"


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not path:
        stop = pytest.fail if os.environ.get("SHINGLE_REQUIRE_BROWSER") else pytest.skip
        stop("Chromium is not on PATH, so pages are not tested in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@contextmanager
def watched_page(browser, url):
    """Requests may go to `url` and what lies under it. Others are stopped and noted."""
    faults = []

    def stop(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context() as context:
        context.route(lambda address: not address.startswith((url, "blob:")), stop)
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        yield page
    assert faults == []


def wait_until_playing(frame, number):
    """Polls from outside: the page's policy forbids the `eval` that Playwright's wait uses."""
    for _ in range(400):
        playing = frame.evaluate(PLAYING)
        if playing[number]:
            assert sum(playing) == 1
            return
        frame.wait_for_timeout(25)
    pytest.fail(f"player {number} never played")
