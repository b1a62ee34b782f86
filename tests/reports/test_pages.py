import re
import shutil
import subprocess
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import pytest
import soundfile

from shingle import Catalogue, Result
from shingle.reports.pages import exhibits, matches, sentences
from shingle.reports.pages.cuesheet import cuesheet_page
from shingle.reports.pages.matches import matches_page
from shingle.verdict import copies, cover_model
from tests.reports import made
from tests.reports.made import part


def near_share(page):
    near, compared = re.search(r"(\d+) of the (\d+) overlapping", page).groups()
    return int(near) / int(compared)


def test_page_records_hashes_settings_and_version(shelf, answers):
    result = answers["altered-copy"]
    page = matches_page([result], shelf)
    for path in (result.query, result.matches[0].track):
        assert sha256(Path(path).read_bytes()).hexdigest() in page
    assert f"Shingle {version('audio-shingle')}" in page
    assert "rate_hz=11025" in page
    assert f"x_thresh {shelf.info().thresholds.lfcc.x_thresh:.3f}" in page


@pytest.mark.parametrize("suspect", ["altered-copy", "cover"])
def test_the_plotted_evidence_tells_a_true_claim_from_a_false_one(shelf, answers, suspect):
    result = answers[suspect]
    other = next(track.path for track in shelf.tracks() if "low-tide" in track.path)
    false = replace(result, matches=(replace(result.matches[0], track=other),))
    borne_out, doubted = (matches_page([claim], shelf) for claim in (result, false))
    assert near_share(borne_out) > 0.9
    assert near_share(doubted) < 0.5
    assert ["does not bear the match out" in page for page in (borne_out, doubted)] == [False, True]


def test_audio_that_changed_or_went_is_not_played(tmp_path, answers):
    known = answers["altered-copy"]
    track = Path(shutil.copy(known.matches[0].track, tmp_path))
    catalogue = Catalogue(tmp_path / "catalogue", create=True)
    catalogue.index(track, jobs=1)
    result = replace(known, matches=(replace(known.matches[0], track=str(track)),))
    indexed = sha256(track.read_bytes()).hexdigest()

    shutil.copy(answers["stranger"].query, track)
    warned = []
    page = matches_page([result], catalogue, warn=warned.append)
    assert warned == [f"the page cannot play {track}: the file has changed since it was indexed"]
    assert "the file has changed since it was indexed" in page
    assert page.count("<audio") == 1

    track.unlink()
    with pytest.warns(UserWarning, match="cannot play .* no such file"):
        page = matches_page([replace(result, query="gone-\udcff.mp3")], catalogue)
    assert page.count("cannot be played or drawn: no such file") == 2
    assert (page.count("<audio"), page.count('class="plot"')) == (0, 2)
    assert indexed in page
    assert b"gone-\\udcff.mp3" in page.encode()


@pytest.mark.parametrize("kind", ["copy", "cover"])
def test_a_segment_shorter_than_a_shingle_says_so(shelf, answers, kind):
    result = answers["altered-copy"]
    match = replace(result.matches[0], kind=kind, segments=(part(1, 1.4, 22, kind=kind),))
    assert "too short or too quiet" in matches_page([replace(result, matches=(match,))], shelf)


@pytest.mark.parametrize(("speed", "pitch"), [(-1, 0), (2, 12), (0.5, -12)])
def test_reversed_and_far_warped_passages_are_borne_out(shelf, answers, tmp_path, speed, pitch):
    known = answers["altered-copy"].matches[0]
    sound, rate_hz = soundfile.read(known.track)
    played = sound[10 * rate_hz : 22 * rate_hz][:: 1 if speed > 0 else -1]
    soundfile.write(tmp_path / "a.wav", played, int(rate_hz * abs(speed)))
    segment = part(0, 12 / abs(speed), 10 if speed > 0 else 22, speed, pitch)
    result = Result(
        str(tmp_path / "a.wav"), 12 / abs(speed), (replace(known, segments=(segment,)),)
    )
    page = matches_page([result], shelf)
    assert near_share(page) > 0.9
    assert ("played backwards" in page) == (speed < 0)


def test_an_excerpt_comes_from_the_segment_s_own_sound_track(shelf, answers, tmp_path):
    result, file = answers["altered-copy"], tmp_path / "two.mka"
    sources = "-i", answers["stranger"].query, "-i", result.query, "-map", "0:a", "-map", "1:a"
    subprocess.run(["ffmpeg", "-v", "error", *sources, "-c", "copy", file], check=True)
    segments = tuple(replace(segment, stream=1) for segment in result.matches[0].segments)
    page = matches_page(
        [Result(str(file), 30, (replace(result.matches[0], segments=segments),))], shelf
    )
    assert near_share(page) > 0.9
    assert "on stream 1" in page


def test_folders_stay_private_unless_asked_for(shelf, answers):
    known = answers["altered-copy"]
    near = replace(known, matches=(replace(known.matches[0], segments=()),))
    folders = [str(Path(path).parent) for path in (known.query, known.matches[0].track)]
    private, full = (matches_page([near] * 2, shelf, full_paths=full) for full in (False, True))
    assert [(folder in private, folder in full) for folder in folders] == [(False, True)] * 2
    assert str(Path(shelf.info().folder).parent) not in private


def test_a_track_that_samples_the_file_is_said_to(shelf, answers):
    result = answers["remix"]
    taken = (part(10, 15, 20, 0.8, -2, kind="remix"),)
    sampler = replace(result.matches[0], kind="remix", segments=taken, samples_query=True)
    page = matches_page([replace(result, matches=(sampler,))], shelf)
    card = page[page.index("<section") : page.index("</article>")]
    assert "This track samples the file" in card
    assert "remix" not in re.sub("<[^>]*>|remix.ogg", "", card)
    assert "it takes 0:05 (12% of the file), and plays it 25% faster, 2 semitones up." in card
    assert "which plays it 25% faster" in sentences.headline(replace(result, matches=(sampler,)))


def test_a_cover_is_not_counted_or_graded_as_the_recording_beside_it():
    both = made.match("a", part(0, 120, 0, 0.9, 2, kind="cover"), part(130, 160, 30))
    assert sentences.finding(both, made.result(both)) == (
        "This file plays this very recording for 0:30 (5% of the file), at the same tempo and "
        "pitch. Elsewhere, this file holds another performance of the same piece for 2:00 (20% of "
        "the file), 10% slower, 2 semitones up."
    )
    assert sentences.headline(made.result(both)) == "Copy of a.ogg; elsewhere cover of it."
    sheet = cuesheet_page([made.result(both)])
    assert re.findall("Not graded|Very strong", sheet) == ["Not graded", "Very strong"]


def test_every_part_of_the_evidence_is_explained(shelf, answers):
    names = {name for result in answers.values() for m in result.matches for name in m.evidence}
    for model in (copies.shipped_model(), cover_model.shipped_chance()):
        names |= set(model.weights.by_name)
    assert names == set(sentences.EVIDENCE)
    assert sentences.EVIDENCE["sharpness"] in matches_page([answers["altered-copy"]], shelf)


def test_no_match_claims_no_originality(shelf, answers):
    page = matches_page([shelf.query(answers["stranger"].query, nearest=2)], shelf)
    assert "No match in the 0:30 of audio searched. That does not prove" in page
    assert page.count("<article") == 2
    assert "<audio" not in page


def test_a_huge_batch_is_bounded_and_says_what_it_leaves_out(shelf, answers, monkeypatch):
    monkeypatch.setattr(exhibits, "MAX_HEARD_SECONDS", 10)
    result = answers["altered-copy"]
    loops = tuple(part(9 * n, 9 * n + 5, 1) for n in range(200))
    long = replace(
        result, seconds=36_000, matches=(replace(result.matches[0], segments=loops),) * 5
    )
    page = matches_page([*[Result("quiet.mp3", 10)] * 5000, *[long] * 150], shelf)
    assert len(page) < 5e6
    assert page.count("<audio") == 2
    assert page.count("<article") == matches.MAX_MATCHES
    assert "150 with a match" in page
    for notice in (
        "2000 most notable",
        "all. The 100 strongest",
        "longest of 200",
        "2 weaker matches",
    ):
        assert notice in page
