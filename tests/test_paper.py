"""The published method, and the backgrounds of settings that no preset has."""

from dataclasses import replace

import numpy as np
import pytest

from shingle import Catalogue, CatalogueError, Samples, Settings, shingle_blocks
from shingle.background.model import RECIPES, Background
from shingle.settings import PRESETS
from tests.asking import RATE, ask, audio, verdicts
from tests.conftest import FIXTURES
from tools.fixtures import compose, perform

METHODS = ("none", "ndist", "occurrence", "proximity")


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    catalogue = Catalogue(tmp_path_factory.mktemp("paper"), create=True, settings="paper")
    catalogue.index(*FIXTURES.glob("catalogue/*.opus"), jobs=1)
    return catalogue


@pytest.fixture(scope="module")
def pieces():
    others = {str(seed): perform(compose(seed, seconds=25), RATE) for seed in range(40, 49)}
    return {name: Samples(x, RATE) for name, x in (others | {"song": audio("low-tide")}).items()}


def test_both_shingles_have_their_published_size_and_hop():
    (block,) = shingle_blocks(Samples(audio("low-tide", 20, 30), RATE), PRESETS["paper"])
    assert (block.lfcc.shape[1], block.pcp.shape[1]) == (600, 360)
    assert np.diff(block.seconds) == pytest.approx(0.1)
    for shingles in (block.lfcc, block.pcp):
        courses = shingles.reshape(len(shingles), 30, -1)
        assert courses.mean(axis=1) == pytest.approx(0, abs=1e-4)
        assert courses.var(axis=1) == pytest.approx(1 / shingles.shape[1], rel=0.01)


def test_a_clip_between_the_frames_is_counted_and_placed(paper):
    (match,) = ask(paper, audio("low-tide", 20.03, 40))
    assert verdicts([match]) == [("low-tide", "copy")]
    assert match.shingles > 150
    assert match.distance == pytest.approx(1 / (1 + match.shingles), rel=1e-3)
    assert match.segments[0].track_at(5) == pytest.approx(25.03, abs=0.11)


def test_another_take_on_the_same_instruments_is_no_copy(tmp_path):
    piece, own = compose(7, seconds=40), Catalogue(tmp_path, create=True, settings="paper")
    own.add("first", Samples(perform(piece, RATE), RATE))
    again = perform(piece, RATE, take=1, rubato=0.1, tempo=1.15)
    (match,) = ask(own, again, mode="copy", false_alarm_rate=0.5)
    assert {match.kind, *(segment.kind for segment in match.segments)} == {"cover"}


def test_a_stranger_is_not_accused(paper):
    assert ask(paper, audio("stranger")) == ()


def test_a_burst_of_overlapping_shingles_proves_nothing(paper):
    (match, *_) = ask(paper, audio("low-tide", 20, 23.4), mode="copy", nearest=1)
    assert match.shingles >= 5  # as independent events, these would have a chance of 1 in 10¹²
    assert verdicts([match]) == [("low-tide", "unrelated")]


def test_each_reranker_holds_a_hub_further_off(paper, tmp_path):
    """Every reference shares a moment with the hub, and none with the ordinary track."""
    hub, ordinary = audio("low-tide", 20, 30), audio("last-tram-home", 20, 30)
    own = Catalogue(tmp_path, create=True, settings="paper")
    tracks = {"hub": hub, "ordinary": ordinary}
    for number in range(17):
        moment = hub[number * RATE // 3 :][: round(3.2 * RATE)]
        tracks[str(number)] = np.append(moment, perform(compose(number, seconds=4), RATE)[:RATE])
    for name, samples in tracks.items():
        own.add(name, Samples(samples.astype(np.float32), RATE))
    distances = set()
    for method in METHODS:
        near, far = (
            next(m for m in ask(own, tracks[name], rerank=method, nearest=19) if m.track == name)
            for name in ("hub", "ordinary")
        )
        assert far.evidence["hubness"] == pytest.approx(0, abs=0.01)
        assert (near.evidence["hubness"] > 0.5) == (method != "none")
        distances.add(near.reranked_distance)
    assert len(distances) > 2


def test_references_with_other_shingles_are_refused(paper, six_tracks):
    with pytest.raises(CatalogueError, match="other settings"):
        ask(Catalogue(paper.info().folder, references=six_tracks), audio("low-tide", 20, 30))


def test_uncentred_shingles_prove_copies_and_no_covers(tmp_path):
    old = Catalogue(tmp_path, create=True, settings=RECIPES["uncentred"])
    for name in ("low-tide", "last-tram-home"):
        old.add(name, Samples(audio(name), RATE))
    assert verdicts(ask(old, audio("low-tide"))) == [("low-tide", "copy")]


def test_the_fit_to_least_distances_holds_its_rate_where_that_to_all_does_not():
    rng = np.random.default_rng(0)
    freedoms = np.where(rng.random((20_000, 100)) < 0.1, 20, 100)  # a heavy tail
    distances = 2 * rng.chisquare(freedoms) / freedoms
    least, bulk = distances.min(axis=1), Background.fit(distances.ravel(), track_shingles=100)
    tail = Background.fit_minima(least, np.array(100), bulk)
    assert np.mean(least < bulk.x_thresh(0.01)) > 0.1
    assert np.mean(least < tail.x_thresh(0.01)) == pytest.approx(0.01, abs=0.005)


@pytest.mark.parametrize(("levelled", "terms"), [(False, 5), (True, 2), (False, 0)])
def test_other_settings_get_a_background_that_fits(tmp_path, pieces, levelled, terms):
    settings = replace(Settings(), levelled=levelled, temporal_terms=terms)
    catalogue = Catalogue(tmp_path, create=True, settings=settings)
    for name, piece in pieces.items():
        catalogue.add(name, piece)
    assert verdicts(ask(catalogue, audio("low-tide", 20.05, 30), mode="copy")) == [("song", "copy")]
    shipped = catalogue.info().thresholds.lfcc.background
    own = catalogue.calibrate()["LFCC"].gate.background
    assert shipped.quantile(0.01) == pytest.approx(own.quantile(0.01), rel=0.15)
