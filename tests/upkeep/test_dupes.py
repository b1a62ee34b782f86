import json
import shutil

import numpy as np
import pytest

from shingle import Catalogue
from tests.encoding import write_audio
from tools.fixtures import compose, perform

RATE_HZ = 22_050


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """A catalogue whose audio is gone."""
    music = tmp_path_factory.mktemp("music")
    one, two, three = (perform(compose(seed, 30), RATE_HZ) for seed in (11, 12, 13))
    files = {
        "one.wav": one,
        "quiet.mp3": one / 10,
        "two.wav": two,
        "trimmed.mp3": two[round(2.25 * RATE_HZ) :],
        "cut.wav": np.concatenate([two[: 10 * RATE_HZ], two[round(14.53 * RATE_HZ) :]]),
        "three.wav": three,
        "padded.mp3": np.pad(three, round(3.33 * RATE_HZ)),
        "excerpt.mp3": one[round(9.17 * RATE_HZ) : 17 * RATE_HZ],
        "cover.wav": perform(compose(13, 30), RATE_HZ, take=1, tempo=1.02, rubato=0.04),
        "quotes.wav": np.concatenate([one[-5 * RATE_HZ :], perform(compose(14, 25), RATE_HZ)]),
        "silence.wav": np.zeros(5 * RATE_HZ),
        "more silence.wav": np.zeros(6 * RATE_HZ),
    }
    for name, samples in files.items():
        write_audio(music / name, samples, RATE_HZ)
    shutil.copy(music / "quotes.wav", music / "twin.wav")
    folder = tmp_path_factory.mktemp("dupes")
    assert not Catalogue(folder, create=True).index(music, jobs=1).errors
    shutil.rmtree(music)
    return folder


def name_of(path):
    return path.rpartition("/")[2].partition(".")[0]


def test_groups_hold_duplicates_and_no_cover_quotation_or_silence(collection):
    groups = Catalogue(collection).dupes()
    names = [sorted(name_of(p) for track in g.tracks for p in track.paths) for g in groups]
    assert sorted(names) == [
        ["cut", "trimmed", "two"],
        ["excerpt", "one", "quiet"],
        ["padded", "three"],
        ["quotes", "twin"],
    ]


def test_each_pair_has_its_relation_and_evidence(shingle, collection):
    run = shingle("dupes", "-c", collection, "--format", "jsonl")
    pairs = {
        " ".join(sorted([name_of(pair["track"]), name_of(pair["other"])])): pair
        for line in run.out.splitlines()
        for pair in json.loads(line)["pairs"]
    }
    expected = {
        "quotes twin": "identical",
        "one quiet": "encoding",
        "trimmed two": "edit",
        "cut two": "edit",
        "padded three": "edit",
        "excerpt one": "contained",
    }
    assert {names: pairs[names]["relation"] for names in expected} == expected
    assert pairs["one quiet"]["proposed_by"] == "minhash"
    assert len(pairs["cut two"]["segments"]) == 2
    (segment,) = pairs["excerpt one"]["segments"]
    assert segment["track_start"] - segment["query_start"] == pytest.approx(9.17, abs=0.1)
    assert "is contained in [" in shingle("dupes", "-c", collection).out


def test_an_empty_catalogue_has_none(tmp_path):
    assert Catalogue(tmp_path, create=True).dupes() == []
