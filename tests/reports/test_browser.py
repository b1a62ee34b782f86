from contextlib import contextmanager

import pytest

from shingle.reports.pages.matches import matches_page
from shingle.reports.words import plain
from tests.browsing import chromium, wait_until_playing, watched_page

NOTE_NEXT_SEEK = """a => {
    a.soughtShare = new Promise(done => { a.onseeking = () => done(a.currentTime / a.duration) })
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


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
    with opened(matches_page(awkward, shelf)) as page:
        assert page.locator(".query h1").text_content() == text
        assert page.locator(".sortable td").first.text_content() == text
        assert text in page.locator("article h2").text_content()
        assert page.locator("img:not([src^='data:'])").count() == 0
        assert not set("\x1b\x9b\u202e") & set(page.content())
