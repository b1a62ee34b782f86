"""The upload page, against one real service with a token and a limit of 1 MB."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browsing import (
    PLAYING,
    eventually,
    firefox,
    wait_until_playing,
    watched_page,
)
from tests.reports.made import rows
from tools.load_service import running

TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def url(shelf):
    options = "--jobs", "1", "--max-upload-mb", "1", "--token", TOKEN
    with running(shelf.info().folder, *options) as (address, _):
        yield f"{address}/"


@pytest.fixture
def page(browser, url):
    with watched_page(browser, url) as opened:
        yield opened


def give_token(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def drop(page, *paths):
    """Files or folders, on the page's masthead, as from a file manager."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 20, "data": data})


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text(encoding="utf-8-sig")


def test_a_day_s_files_keep_their_verdicts_and_reports(page, clip, answers, tmp_path):
    contents = {
        "day/a/01.wav": clip.read_bytes(),
        "day/b/01.wav": clip.read_bytes(),
        "day/cut.ogg": Path(answers["stranger"].query).read_bytes()[:40_000],
        "<b>.wav": bytes(2_000_000),
        "late/deep/empty.wav": b"",
        "late/front.jpg": b"a picture",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    # Files wait for the token.
    page.locator("#folder").set_input_files(tmp_path / "day")
    give_token(page, "wrong")
    expect(page.locator("#unlock")).to_contain_text("That token was not accepted")
    expect(page.get_by_role("status")).to_have_text("3 files: 3 to go")
    give_token(page)
    expect(page.locator("#holdings")).to_contain_text("holds 6 tracks")
    drop(page, tmp_path / "<b>.wav", tmp_path / "late")
    expect(page.get_by_role("status")).to_have_text(
        "5 files: 2 with a match, 1 with none, 2 not checked"
    )
    listed = [
        "day/a/01.wav",
        "Copy of The Slate Roofs – Harbour Lights",
        "Warning: damaged",
        "larger than the limit of 1 MB",
        "The file is empty",
    ]
    expect(page.locator("#queue li")).to_contain_text(listed)
    expect(page.locator("#passed-over")).to_contain_text("Passed over 1 file")

    page.get_by_role("link", name="day/b/01.wav").click()
    page.get_by_role("button", name="Play one, then").click()
    wait_until_playing(page, 0)
    player = page.locator("audio").first.element_handle()
    page.go_back()
    expect(page.locator("#queue")).to_be_visible()
    assert player.evaluate("a => a.paused")

    page.reload()
    expect(page.locator("#queue li")).to_contain_text(listed)
    sheet = rows(saved(page, "Cue sheet of all, as CSV"), "query", "title")
    assert sheet == [("day/a/01.wav", "Harbour Lights"), ("day/b/01.wav", "Harbour Lights")]
    assert rows(saved(page, "All matches"), "error")[-1] == ("The file is empty",)
    assert "Totals over all files" in saved(page, "Cue sheet of all, as a page")
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    # The report is a part of the page: it has no frame to be cut off in, on a phone or on paper.
    page.go_forward()
    page.reload()
    expect(page.locator("#report h1")).to_have_text("01.wav")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert saved(page, "Save the report").count("<audio") == 2
    assert rows(saved(page, "Matches, as CSV"), "query") == [("day/b/01.wav",)]
    page.emulate_media(media="print")
    expect(page.get_by_text("How to read this report")).to_be_visible()
    assert page.locator("button:visible, iframe").count() == 0


def test_failures_are_explained_and_can_be_retried_or_cancelled(page, tmp_path):
    held = []
    answers = [
        lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
        lambda route: route.abort("connectionrefused"),
        held.append,
        lambda route: route.fulfill(status=503, json={"error": "busy"}),
        lambda route: route.continue_(),
        held.append,
        lambda route: route.continue_(),
    ]
    page.route("**/check?*", lambda route: answers.pop(0)(route))
    row, retry = page.locator("#queue li"), page.get_by_role("button", name="Retry", exact=True)
    give_token(page)
    (tmp_path / "a.wav").write_bytes(bytes(100))
    drop(page, tmp_path / "a.wav")
    expect(row).to_contain_text("The service did not answer")
    retry.click()
    expect(row).to_contain_text("The service cannot be reached")

    with page.expect_request("**/check?*"):
        retry.click()
    expect(row.locator("progress")).to_be_visible()
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel", exact=True).click()
    expect(row.locator(".badge")).to_have_text("cancelled")
    retry.click()
    expect(row).to_contain_text("Not an audio file")  # after it waited out the 503

    with page.expect_request("**/check?*"):
        retry.click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(row).to_contain_text("Add it again")
    drop(page, tmp_path / "a.wav")
    expect(row).to_contain_text(["Not an audio file"])
    page.get_by_role("button", name="Clear the list").click()
    page.reload()
    expect(page.locator("#holdings")).to_contain_text("6 tracks")
    expect(row).to_have_count(0)


def test_firefox_plays_switches_and_saves(url, clip, tmp_path):
    with firefox(tmp_path) as page:
        page.call("Navigate", url=url)
        page.type("#unlock:not([hidden]) input", f"{TOKEN}\ue007")  # WebDriver's Enter key
        page.type("#file", str(clip))
        page.click("#queue a[href]")
        page.click(".in-turn")
        wait_until_playing(page, 0)
        page.click(".switch")
        wait_until_playing(page, 1)

        page.click("#save-report")
        report = tmp_path / "clip.wav report.html"
        eventually(lambda: report.exists() and b"</html>" in report.read_bytes())
        page.call("Navigate", url=report.as_uri())
        assert page.evaluate(PLAYING) == [False, False]
        page.click(".lane rect")
        wait_until_playing(page, 0)
