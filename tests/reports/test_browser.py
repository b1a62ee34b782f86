import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shingle import Result
from shingle.reports.pages.matches import matches_page
from shingle.reports.words import plain
from tests.browsing import wait_until_playing, watched_page
from tests.reports.made import written

NOTE_NEXT_SEEK = """a => {
    a.soughtShare = new Promise(done => { a.onseeking = () => done(a.currentTime / a.duration) })
}"""
PLAY_TO_THE_END = """a => new Promise(done => {
    a.onended = done; a.currentTime = a.duration - 0.1; a.play();
})"""


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_text(text):
        (tmp_path / "page.html").write_text(text, encoding="utf-8")
        with watched_page(browser, (tmp_path / "page.html").as_uri()) as page:
            yield page

    return open_text


@pytest.fixture(scope="module")
def batch(shelf, answers):
    return matches_page([answers[name] for name in ("altered-copy", "stranger", "cover")], shelf)


def test_excerpts_play_in_turn_and_switch_by_keyboard(opened, batch):
    with opened(batch) as page:
        query, track = page.locator("audio").all()[:2]
        page.get_by_role("button", name="Play one, then").first.press("Enter")
        wait_until_playing(page, 0)
        query.evaluate("a => { a.currentTime = a.duration - 0.1 }")
        wait_until_playing(page, 1)

        track.evaluate("a => { a.pause(); a.currentTime = a.duration / 2 }")
        query.evaluate(NOTE_NEXT_SEEK)
        page.keyboard.press("Tab")
        page.keyboard.press("Space")
        wait_until_playing(page, 0)
        assert query.evaluate("a => a.soughtShare") == pytest.approx(0.5, abs=0.01)


def test_a_pause_ends_the_turn(opened, batch):
    with opened(batch) as page:
        query, track = page.locator("audio").all()[:2]
        page.get_by_role("button", name="Play one, then").first.click()
        wait_until_playing(page, 0)
        query.evaluate("a => new Promise(done => { a.onpause = done; a.pause() })")
        query.evaluate(PLAY_TO_THE_END)
        assert track.evaluate("a => a.paused")


def test_a_bar_opens_and_plays_its_own_passage(opened, shelf, answers):
    with opened(matches_page([answers["splice"]], shelf)) as page:
        passage = page.locator(".passage", has_text="0:41–0:50 of the file")
        passage.locator("summary").click()
        assert not passage.locator("audio").first.is_visible()
        page.get_by_role("link", name="0:41–0:50").click()
        players = page.locator("audio").evaluate_all("all => all.map(a => a.closest('details').id)")
        wait_until_playing(page, players.index(passage.get_attribute("id")))
        expect(passage.locator("img").first).to_be_in_viewport()

        assert not re.search("LFCC|x_thresh|Query|[Ss]core|rate_hz", page.inner_text("main"))
        page.get_by_text("Technical detail").first.click()
        assert "standard deviations" in page.inner_text("main")


def test_the_overview_shows_warnings_tells_names_apart_and_is_led_back_to(opened, shelf):
    batch = [Result("a/01.mp3", 9), Result("b/01.mp3", 9, warnings=("damaged or cut short",))]
    with opened(matches_page(batch * 5, shelf)) as page:
        row = page.locator("tbody tr").last
        assert "Warning: damaged" in row.inner_text()
        row.get_by_role("link", name=str(Path("b/01.mp3"))).click()
        expect(row).not_to_be_in_viewport()
        page.get_by_role("link", name="All files").last.click()
        expect(page.get_by_text("10 files examined")).to_be_in_viewport()


def test_overview_sorts_and_page_fits_a_phone_and_paper(opened, batch):
    with opened(batch) as page:
        names = page.locator(".sortable tbody td:first-child")
        page.get_by_role("button", name="Length").press("Enter")
        assert names.all_inner_texts() == ["cover.ogg", "stranger.ogg", "altered-copy.mp3"]
        page.get_by_role("button", name="File").click()
        assert names.all_inner_texts() == ["altered-copy.mp3", "cover.ogg", "stranger.ogg"]

        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 8
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.emulate_media(media="print")
        assert page.locator("audio:visible").count() == 0
        assert page.locator("img:visible").count() == 4


def test_awkward_names_stay_text(opened, shelf, awkward):
    text = plain(awkward[0].query)
    with opened(written("cuesheet-html", awkward)) as page:
        assert page.locator(".query h1").all_text_contents() == [text] * 2
        assert page.locator("img").count() == 0
    with opened(matches_page(awkward, shelf, warn=print)) as page:
        assert page.locator(".query h1").text_content() == text
        assert page.locator(".sortable td").first.text_content() == text
        assert text in page.locator("article h2").text_content()
        assert page.locator("img:not([src^='data:'])").count() == 0
        assert not set("\x1b\x9b\u202e") & set(page.content())
