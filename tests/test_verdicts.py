"""Copies whose time bends or breaks, hidden and disguised ones, and the kind of each use."""

import numpy as np
import pytest

from shingle import Catalogue
from tests.asking import RATE, ask, audio, catalogue_of, level, spans, talk, verdicts
from tools.benchmark.field import played_at
from tools.fixtures import add_noise, compose, other_band, perform, resample


@pytest.fixture(scope="module")
def catalogue(six_tracks):
    return Catalogue(six_tracks)


def offsets(match):
    return [part.track_start - part.tempo * part.query_start for part in match.segments]


def test_dropouts_leave_a_copy_in_true_segments(catalogue):
    kept = (0, 14), (14.3, 27), (27.12, 41), (41.6, 55)
    (match,) = ask(catalogue, np.concatenate([audio("low-tide", *span) for span in kept]))
    assert match.kind == "copy"
    for second, place in ((7, 7), (20, 20.3), (33, 33.42), (47, 48.02)):
        (part,) = (own for own in match.segments if own.query_start < second < own.query_end)
        assert part.track_at(second) == pytest.approx(place, abs=0.05)


def test_an_insert_leaves_two_segments_at_the_true_tempo(catalogue):
    before, gap = np.zeros(round(0.16 * RATE)), np.zeros(round(0.25 * RATE))
    (match,) = ask(catalogue, np.r_[before, audio("low-tide", 0, 30), gap, audio("low-tide", 30)])
    assert [part.tempo for part in match.segments] == pytest.approx([1, 1], abs=0.001)
    assert offsets(match) == pytest.approx([-0.16, -0.41], abs=0.03)


@pytest.mark.parametrize(
    "speeds",
    [
        lambda time: np.where(time < 25, 1, 1.01),
        lambda time: 0.96 + 0.0015 * time,
        lambda time: 1 + 0.02 * np.sin(2 * np.pi * 0.4 * time),
    ],
    ids=["nudge", "glide", "wow"],
)
def test_a_speed_that_bends_is_one_copy_at_its_mean_tempo(catalogue, speeds):
    bent = speeds(np.arange(45 * RATE) / RATE)
    (match,) = ask(catalogue, played_at(audio("low-tide", 3), bent), mode="remix")
    (segment,) = match.segments
    assert match.kind == "copy"
    assert segment.tempo == pytest.approx(bent.mean(), abs=0.003)
    assert (segment.track_start, match.coverage) == pytest.approx((3, 1), abs=0.1)


def test_neither_score_nor_offset_depends_on_where_the_frames_fall(catalogue):
    starts = 10, 10.013, 10.037, 10.05
    matches = [ask(catalogue, audio("low-tide", start, start + 10))[0] for start in starts]
    assert [offsets(match)[0] for match in matches] == pytest.approx(starts, abs=0.02)
    strengths = [match.evidence["strength"] for match in matches]
    assert min(strengths) > 0.9 * max(strengths)


@pytest.mark.parametrize("speed", [0.52, 0.6, 1.5, 1.95])
def test_an_extreme_speed_is_a_copy_with_its_true_figures(catalogue, speed):
    (match,) = ask(catalogue, resample(audio("low-tide", 10, 30), speed))
    (segment,) = match.segments
    assert match.kind == "copy"
    assert segment.tempo == pytest.approx(speed, rel=0.01)
    assert segment.pitch == pytest.approx(12 * np.log2(speed), abs=0.2)


def test_a_reversed_copy_runs_backwards_through_the_track(catalogue):
    (match,) = ask(catalogue, audio("low-tide", 10, 22)[::-1])
    (segment,) = match.segments
    assert match.kind == "copy"
    found = segment.tempo, segment.track_start, segment.track_end
    assert found == pytest.approx((-1, 22, 10), abs=0.15)


@pytest.mark.parametrize("level_db", [-8, -24])
def test_music_under_speech_is_a_copy(catalogue, level_db):
    programme = talk(45)
    programme[10 * RATE : 35 * RATE] += 10 ** (level_db / 20) * level(audio("low-tide", 20, 45))
    (match,) = ask(catalogue, add_noise(programme, 45))
    assert match.kind == "copy"
    assert spans(match) == pytest.approx(np.array([[10, 35, 20]]), abs=1)


def test_each_copy_in_the_catalogue_is_a_copy_whatever_else_is_there(tmp_path):
    song = audio("low-tide", 0, 40)
    tracks = {"same": song, "trimmed": song[round(0.05 * RATE) :], "faster": resample(song, 1.02)}
    matches = ask(catalogue_of(tmp_path, **tracks), song)
    assert verdicts(matches) == [(name, "copy") for name in sorted(tracks)]


def test_a_cover_followed_by_the_original_has_segments_of_each_kind(catalogue):
    (match,) = ask(catalogue, np.r_[audio("cover"), audio("winter-orchard")])
    change = len(audio("cover")) / RATE
    kinds = {(part.kind, part.query_start > change - 2) for part in match.segments}
    assert (match.kind, kinds) == ("copy", {("cover", False), ("copy", True)})


def test_a_cue_in_a_programme_is_reported_alone(catalogue):
    other = level(perform(compose(40, seconds=40), RATE))
    programme = np.r_[level(audio("stranger")), level(audio("low-tide", 10, 45)), other]
    (match,) = ask(catalogue, programme)
    assert match.kind == "copy"
    assert spans(match) == pytest.approx(np.array([[30, 65, 10]]), abs=0.4)


def test_a_track_that_loops_the_query_is_said_to_sample_it(tmp_path):
    song = level(audio("low-tide"))
    remix = level(audio("stranger")).copy()
    remix[4 * RATE : 28 * RATE] += np.tile(song[20 * RATE : 24 * RATE], 6)
    (sampled,) = ask(catalogue_of(tmp_path / "one", remix=remix), song)
    (sampling,) = ask(catalogue_of(tmp_path / "other", song=song), remix)
    assert (sampled.kind, sampled.samples_query) == ("remix", True)
    assert (sampling.kind, sampling.samples_query) == ("remix", False)


def test_every_short_jingle_between_other_music_is_found(tmp_path):
    jingles = {
        f"j{n}": level(perform(compose(50 + n, 12), RATE))[5 * RATE :][: 5 * RATE // 2]
        for n in range(8)
    }
    links = np.array_split(level(audio("stranger")), 8)
    programme = np.concatenate(
        [np.r_[link, own] for link, own in zip(links, jingles.values(), strict=True)]
    )
    assert verdicts(ask(catalogue_of(tmp_path, **jingles), programme)) == [
        (n, "copy") for n in jingles
    ]


@pytest.mark.parametrize("mode", ["auto", "copy"])
def test_every_track_that_shares_a_jingle_is_listed(tmp_path, mode):
    jingle, rng = level(audio("paper-kites", 12, 17)), np.random.default_rng(0)
    tracks = {f"t{n}": np.r_[rng.normal(0, 0.01, rng.integers(RATE)), jingle] for n in range(300)}
    assert len(ask(catalogue_of(tmp_path, **tracks), jingle, mode=mode)) == len(tracks)


def test_a_mode_skips_work_and_never_misnames(catalogue):
    assert verdicts(ask(catalogue, audio("low-tide", 5, 45), mode="cover")) == [
        ("low-tide", "copy")
    ]
    piece = compose(5)  # low-tide
    for band in (piece.band, other_band(piece.band)):
        assert (
            ask(catalogue, perform(piece, RATE, take=1, band=band, rubato=0.03), mode="copy") == ()
        )


def test_min_seconds_leaves_short_uses_out(catalogue):
    montage = np.r_[audio("low-tide", 10, 14), audio("paper-kites", 10, 22)]
    assert len(ask(catalogue, montage)) == 2
    assert verdicts(ask(catalogue, montage, min_seconds=8)) == [("paper-kites", "copy")]
