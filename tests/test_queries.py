"""What a query finds, through real catalogues."""

import json

import numpy as np
import pytest

import shingle
from shingle import AudioError, Catalogue
from tests.asking import RATE, ask, audio, catalogue_of, level, spans, verdicts
from tests.conftest import FIXTURES
from tools.fixtures import add_noise, compose, other_band, perform, resample


@pytest.fixture(scope="module")
def catalogue(six_tracks):
    return Catalogue(six_tracks)


def test_the_command_line_finds_the_truth_about_every_suspect(six_tracks, truth, run_shingle):
    names = [f"./{suspect['query']}" for suspect in truth.values()]
    done = run_shingle("query", "-c", six_tracks, *names, "--format", "jsonl", cwd=FIXTURES)
    assert (done.returncode, done.stderr) == (0, "")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["query"] for answer in answers] == names
    for answer, true in zip(answers, truth.values(), strict=True):
        found = {match["track"]: match for match in answer["matches"]}
        assert set(found) == {str(FIXTURES / match["track"]) for match in true["matches"]}
        for expected in true["matches"]:
            match = found[str(FIXTURES / expected["track"])]
            assert match["kind"] == expected["kind"]
            slack = 4 if match["kind"] == "cover" else 0.5
            if match["kind"] == "cover":  # its segments follow the rubato
                first, last = match["segments"][0], match["segments"][-1]
                whole = first | {name: last[name] for name in ("query_end", "track_end")}
                seconds = [
                    whole[f"{side}_end"] - whole[f"{side}_start"] for side in ("track", "query")
                ]
                match["segments"] = [whole | {"tempo": seconds[0] / seconds[1]}]
            for ours, theirs in zip(match["segments"], expected["segments"], strict=True):
                assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=slack)
                assert ours["tempo"] == pytest.approx(theirs["tempo"], abs=0.02)
                assert ours["pitch"] == pytest.approx(theirs["pitch"], abs=0.3)


def test_the_demo_runs_from_any_folder(run_shingle, tmp_path):
    done = run_shingle("demo", cwd=tmp_path)
    assert done.returncode == 0
    for words in ("Harbour Lights, 6% faster, 1 semitone up", "cover of", "remix of", "no match"):
        assert words in done.stdout


@pytest.mark.parametrize("speed", [0.75, 0.9, 1, 1.2, 1.35])
def test_resampled_copies_are_found_with_their_warp(catalogue, speed):
    (match,) = ask(catalogue, add_noise(resample(audio("low-tide", 20, 30), speed), 10))
    (segment,) = match.segments
    assert verdicts([match]) == [("low-tide", "copy")]
    assert segment.tempo == pytest.approx(speed, rel=0.01)
    assert segment.pitch == pytest.approx(12 * np.log2(speed), abs=0.2)
    assert segment.track_start - segment.tempo * segment.query_start == pytest.approx(20, abs=0.1)


def test_lsh_agrees_with_exact_search(catalogue):
    clip = add_noise(resample(audio("copper-moon", 5, 15), 1.1), 5)
    (fast,), (exact,) = (ask(catalogue, clip, search=search) for search in ("lsh", "exact"))
    assert fast.track == exact.track
    assert fast.score == pytest.approx(exact.score, rel=0.05)
    assert 0.5 * exact.shingles <= fast.shingles <= exact.shingles


@pytest.mark.parametrize("gain", [1e-4, 30])
def test_any_level_gives_the_same_match(catalogue, gain):
    (match,) = ask(catalogue, np.clip(gain * audio("low-tide", 20, 30), -1, 1))
    assert spans(match) == pytest.approx(np.array([[0, 10, 20]]), abs=0.3)


def test_silence_is_left_out_and_times_stay_true(tmp_path):
    gap = np.zeros(20 * RATE)
    catalogue = catalogue_of(tmp_path, gapped=np.r_[gap, audio("low-tide", 0, 20), gap])
    (match,) = ask(catalogue, np.r_[gap[: 15 * RATE], audio("low-tide", 5, 15), gap])
    assert match.kind == "copy"
    assert spans(match) == pytest.approx(np.array([[15, 25, 25]]), abs=0.3)


def test_two_seconds_match_and_less_is_refused(catalogue):
    assert verdicts(ask(catalogue, audio("paper-kites", 12, 14))) == [("paper-kites", "copy")]
    with pytest.raises(AudioError, match=r"too short: 1\.5 s"):
        ask(catalogue, audio("paper-kites", 12, 13.5))


def test_every_occurrence_of_a_short_jingle_is_found(tmp_path):
    jingle, song = level(audio("paper-kites", 12, 14.5)), level(audio("stranger"))
    programme = np.r_[song[: 10 * RATE], jingle, song[10 * RATE : 25 * RATE], jingle]
    (match,) = ask(catalogue_of(tmp_path, jingle=jingle), programme)
    assert spans(match) == pytest.approx(np.array([[10, 12.5, 0], [27.5, 30, 0]]), abs=0.5)


def test_a_long_track_queried_whole_is_one_copy_and_a_late_clip_has_its_time(tmp_path):
    names = "low-tide", "paper-kites", "copper-moon", "harbour-lights"
    long = np.concatenate([audio(name) for name in names])
    late = 7000 * RATE  # more frames than 16 bits count
    catalogue = catalogue_of(tmp_path, long=np.r_[np.zeros(late, np.float32), long])
    (match,) = ask(catalogue, long)
    assert match.kind == "copy"
    assert spans(match) == pytest.approx(np.array([[0, len(long) / RATE, 7000]]), abs=2)
    (match,) = ask(catalogue, long[150 * RATE : 160 * RATE])
    assert spans(match) == pytest.approx(np.array([[0, 10, 7150]]), abs=0.2)


def test_a_track_built_from_one_loop_gives_one_segment(tmp_path):
    track = np.tile(audio("low-tide", 20, 24), 40)
    catalogue = catalogue_of(tmp_path, loop=track)
    for start, stop in ((1, 21), (0, 160)):
        (match,) = ask(catalogue, track[start * RATE : stop * RATE])
        (segment,) = match.segments
        assert (match.kind, match.coverage) == ("copy", pytest.approx(1, abs=0.02))
        assert 0 <= segment.track_start < segment.track_end <= 160


def test_trimming_a_query_hardly_changes_its_score(catalogue):
    clip = add_noise(audio("copper-moon", 3, 43), 10)
    (whole,), (trimmed,) = ask(catalogue, clip), ask(catalogue, clip[round(2.33 * RATE) :])
    assert trimmed.kind == whole.kind == "copy"
    assert trimmed.score == pytest.approx(whole.score, rel=0.2)  # half a frame off costs most


def test_signals_that_are_not_music_match_nothing_even_themselves(tmp_path):
    time, noise = np.arange(30 * RATE) / RATE, np.random.default_rng(0).normal(0, 0.1, 30 * RATE)
    tone = 0.5 * np.sin(2 * np.pi * 1000 * time)
    signals = {
        "silence": 0 * time,
        "tone": tone,
        "hum": sum(np.sin(2 * np.pi * 50 * n * time) / (4 * n) for n in range(1, 9)),
        "noise": noise,
        "rumble": np.convolve(noise, np.ones(30) / 10, "same"),
        "noisy tone": tone + noise / 10,
    }
    catalogue = catalogue_of(tmp_path, **signals, lined_up=np.r_[tone, audio("low-tide")])
    assert {name: ask(catalogue, x) for name, x in signals.items()} == dict.fromkeys(signals, ())


def test_a_mashup_names_both_sources(catalogue):
    mashup = (
        level(audio("low-tide", 10, 30))
        + level(resample(audio("paper-kites", 5, 30), 1.06))[: 20 * RATE]
    )
    matches = ask(catalogue, mashup)
    assert verdicts(matches) == [("low-tide", "remix"), ("paper-kites", "remix")]
    assert all(match.coverage > 0.8 for match in matches)


def test_a_passage_laid_over_music_is_a_remix_and_cut_between_it_a_copy(catalogue):
    passage, song = level(audio("low-tide", 20, 28)), level(audio("stranger"))
    layered = song.copy()
    layered[10 * RATE : 18 * RATE] += passage
    assert verdicts(ask(catalogue, layered)) == [("low-tide", "remix")]
    cut = np.r_[song[: 10 * RATE], passage, song[10 * RATE :]]
    assert verdicts(ask(catalogue, cut)) == [("low-tide", "copy")]


def test_a_looped_passage_is_a_remix_and_an_edit_a_copy(catalogue):
    (looped,) = ask(catalogue, np.tile(audio("low-tide", 20, 25), 4))
    assert (looped.kind, len(looped.segments)) == ("remix", 4)
    for resumed in (22.6, 35):
        (edit,) = ask(catalogue, np.r_[audio("low-tide", 2, 22), audio("low-tide", resumed, 50)])
        assert (edit.kind, len(edit.segments)) == ("copy", 2)


def test_another_take_on_the_same_instruments_is_a_cover(tmp_path):
    piece = compose(31, seconds=45)
    first, second = (perform(piece, RATE, take=take, rubato=0.03) for take in (0, 1))
    catalogue = catalogue_of(tmp_path, first=first)
    assert verdicts(ask(catalogue, second)) == [("first", "cover")]
    assert verdicts(ask(catalogue, add_noise(resample(first, 1.03), 10))) == [("first", "copy")]


@pytest.mark.parametrize("search", ["lsh", "exact"])
def test_a_cover_excerpt_is_found_in_another_key(catalogue, search):
    piece = compose(5)  # low-tide
    cover = perform(
        piece, RATE, take=1, band=other_band(piece.band), rubato=0.03, tempo=1.2, semitones=-4
    )
    (match,) = ask(catalogue, cover[: 30 * RATE], search=search)
    assert verdicts([match]) == [("low-tide", "cover")]
    assert match.segments[0].pitch == pytest.approx(-4, abs=0.3)


def test_nearest_fills_the_list_with_unrelated_tracks(catalogue):
    matches = ask(catalogue, audio("cover"), nearest=4)
    assert [match.kind for match in matches] == ["cover", "unrelated", "unrelated", "unrelated"]
    assert [m.score for m in matches] == sorted((m.score for m in matches), reverse=True)
    assert len(ask(catalogue, audio("low-tide", 20, 25), nearest=4)) == 4


def test_compare_needs_no_catalogue(run_shingle):
    cover, original = FIXTURES / "suspects/cover.ogg", FIXTURES / "catalogue/winter-orchard.ogg"
    answer = json.loads(run_shingle("compare", cover, original, "--format", "jsonl").stdout)
    assert [(m["track"], m["kind"]) for m in answer["matches"]] == [(str(original), "cover")]
    assert shingle.compare(FIXTURES / "suspects/stranger.ogg", original).matches == ()


def test_a_wrong_choice_is_named(catalogue):
    with pytest.raises(ValueError, match="mode is one of auto, copy, remix, cover, not 'all'"):
        ask(catalogue, audio("stranger"), mode="all")
