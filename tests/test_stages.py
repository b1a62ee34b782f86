"""Each stage of the pipeline decides something: these fail if one is switched off."""

from dataclasses import replace

import numpy as np
import pytest

from shingle import Catalogue, Samples, Settings
from shingle.search import sweeping
from tests.asking import RATE, ask, audio, catalogue_of, talk, verdicts
from tools.fixtures import add_noise, compose, perform, resample


@pytest.fixture(scope="module")
def catalogue(six_tracks):
    return Catalogue(six_tracks)


def test_x_thresh_decides_which_shingles_are_candidates(tmp_path):
    clip, found = add_noise(resample(audio("low-tide", 20, 30), 1.1), 3), []
    for rate in (0.5, 1e-40):
        settings = replace(Settings(), false_positive_rate=rate)
        own = Catalogue(tmp_path / str(rate), create=True, settings=settings)
        own.add("song", Samples(audio("low-tide"), RATE))
        found.append(verdicts(ask(own, clip)))
    assert found == [[("song", "copy")], []]


def test_counts_choose_the_tracks_that_are_scanned(catalogue, monkeypatch):
    scanned = []
    monkeypatch.setattr(sweeping, "SCANNED_SECONDS", 110)  # two of the six
    with catalogue._searcher.searching() as snapshot:
        scan = snapshot.scan
        monkeypatch.setattr(
            snapshot, "scan", lambda q, tracks: scanned.append(tracks) or scan(q, tracks)
        )
    matches = ask(catalogue, add_noise(audio("low-tide", 20, 30), -8), nearest=6)
    with catalogue._searcher.searching() as snapshot:
        paths = [snapshot.track(track).path for track in scanned[0].tolist()]
    counts = {match.track: match.shingles for match in matches}
    assert [counts[path] for path in paths] == sorted(counts.values(), reverse=True)[:2]


def test_alignment_sharpens_the_distance_that_counts_leave_vague(catalogue):
    true, *others = ask(catalogue, add_noise(audio("low-tide", 20, 30), 0), nearest=6)
    assert min(other.shingles for other in others) > 0
    assert true.distance < 0.3 * min(other.distance for other in others)


def test_each_reranker_holds_a_hub_further_off_than_an_ordinary_passage(tmp_path):
    """The references all play the hub's chords, on its instruments, and none of them talks."""
    piece = compose(7, seconds=20)
    takes = {
        f"take {n}": perform(piece, RATE, take=n, rubato=0.1, tempo=0.6 + n / 80)
        for n in range(1, 19)
    }
    hub, ordinary = perform(piece, RATE)[: 10 * RATE], talk(10)
    own = catalogue_of(tmp_path, hub=hub, ordinary=ordinary, **takes)
    distances = set()
    for method, least_gap in {
        "none": 0,
        "ndist": 0.5,
        "occurrence": 0.5,
        "proximity": 0.01,
    }.items():
        near, far = (
            ask(own, add_noise(x, 0), mode="copy", rerank=method)[0] for x in (hub, ordinary)
        )
        gap = near.evidence["hubness"] - far.evidence["hubness"]
        assert gap == pytest.approx(0, abs=1e-6) if method == "none" else gap > least_gap
        distances.add((near.reranked_distance, near.score))
    assert len({distance for distance, _ in distances}) == 4
    assert len({score for _, score in distances}) > 2


def test_the_accepted_risk_decides_the_verdict(catalogue):
    clip = add_noise(audio("low-tide", 20, 24), -3)
    (match,) = ask(catalogue, clip)
    assert verdicts(
        ask(catalogue, clip, false_alarm_rate=2 * match.false_alarm_chance)
    ) == verdicts([match])
    assert ask(catalogue, clip, false_alarm_rate=match.false_alarm_chance / 2) == ()


def test_near_misses_are_ranked_by_real_scores(catalogue):
    matches = ask(catalogue, audio("stranger", 0, 10), nearest=6)
    scores = [match.score for match in matches]
    assert {match.kind for match in matches} == {"unrelated"}
    assert len(set(scores)) == 6
    assert np.all(np.diff(scores) < 0)
    assert all(match.evidence["strength"] > 0 for match in matches)
