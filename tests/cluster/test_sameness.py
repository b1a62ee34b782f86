"""Each command gives through shards what it gives for one catalogue of the same tracks."""

import shutil
import tempfile
from pathlib import Path

import httpx
import numpy as np
import pytest

from shingle import Catalogue, Label, Result, Samples, ShingleError
from shingle.runtime.cluster.searching import ShardSnapshot
from shingle.runtime.cluster.shards import Shards
from shingle.search import query, similarity
from shingle.storage import calibration, gathering
from tests.asking import RATE, audio
from tests.cluster.conftest import parsed
from tests.conftest import FIXTURES
from tests.encoding import write_audio
from tools.fixtures import add_noise
from tools.load_service import running

COPY = FIXTURES / "suspects" / "altered-copy.mp3"
NAMES = sorted(path.stem for path in (FIXTURES / "catalogue").iterdir())
NOISY = Samples(add_noise(audio("low-tide", 10, 25), -5), RATE)


@pytest.fixture(scope="module")
def parts_of_songs(tmp_path_factory):
    """24 tracks, which overlap, so that many of their shingles tie."""
    catalogue = Catalogue(tmp_path_factory.mktemp("parts") / "whole", create=True)
    for name in NAMES:
        for start in (0, 8, 16, 24):
            catalogue.add(f"{name}/{start}", Samples(audio(name, start, start + 20), RATE))
    return catalogue.info().folder


@pytest.fixture
def both(cluster, parts_of_songs, tmp_path):
    whole = Catalogue(shutil.copytree(parts_of_songs, tmp_path / "whole"))
    sharded = Catalogue(tmp_path / "sharded", create=True, scheduler=cluster.address, shards=3)
    sharded.merge(whole)
    return whole, sharded


@pytest.fixture
def broadcast(tmp_path):
    samples = np.concatenate([audio("low-tide", 10, 17), audio("paper-kites", 10, 16)])
    write_audio(tmp_path / "broadcast.wav", samples, RATE)
    return tmp_path / "broadcast.wav"


def drafts(cluster):
    return list(cluster.folder.rglob("draft-*"))


def test_near_misses_and_ties_fall_alike_and_features_come_in_batches(both, monkeypatch):
    whole, sharded = both
    batches, read = [], ShardSnapshot.read
    monkeypatch.setattr(
        ShardSnapshot, "read", lambda *given: batches.append(len(given[2])) or read(*given)
    )
    result = sharded.query(NOISY, nearest=24)
    assert len(result.matches) == 24
    assert sum(batches) >= 3 * 24  # the signs, profiles and record of each
    assert len(batches) < 12
    assert result == whole.query(NOISY, nearest=24)
    assert sharded.query(NOISY, mode="cover", search="lsh", nearest=5) == whole.query(
        NOISY, mode="cover", search="lsh", nearest=5
    )


def test_threads_share_a_long_query(both, monkeypatch):
    monkeypatch.setattr(query, "WINDOW_SECONDS", (2, 4, 2))
    whole, sharded = both
    expected = whole.query(NOISY, jobs=1, mode="copy", nearest=5)
    assert sharded.query(NOISY, jobs=3, mode="copy", nearest=5) == expected


def test_similar_and_hubs(shingle, both, monkeypatch):
    monkeypatch.setattr(similarity, "MAX_REFERENCES", 20)  # which ends within a shard
    whole, sharded = (catalogue.info().folder for catalogue in both)
    for command, *arguments in (["similar", COPY], ["hubs"]):
        expected = shingle(command, whole, *arguments, scheduler=None).out
        assert expected.count("/") >= 10
        assert shingle(command, sharded, *arguments).out == expected


def test_calibrate_fits_the_same_sample_and_tells_every_shard(shingle, both, monkeypatch):
    monkeypatch.setattr(calibration, "SAMPLED_TRACKS", 20)
    whole, sharded = both
    shipped, rate = whole.info().thresholds, ("--false-positive-rate", 0.1)
    expected = shingle("calibrate", whole.info().folder, *rate, scheduler=None).out
    assert shingle("calibrate", sharded.info().folder, *rate).out == expected
    assert whole.info().thresholds != shipped
    assert [shard.thresholds for shard in sharded.info().shards] == [whole.info().thresholds] * 3


def test_scan_and_dupes(cluster, shingle, tmp_path, monkeypatch):
    whole, sharded, scratch = (tmp_path / name for name in ("whole", "sharded", "scratch"))
    clips = {"a": audio("low-tide", 0, 15), "b": audio("paper-kites", 0, 15)}
    for name, samples in (clips | {"c": clips["a"] / 2, "d": clips["b"][3 * RATE :]}).items():
        write_audio(tmp_path / f"{name}.wav", samples, RATE)
    Catalogue(whole, create=True).index(*sorted(tmp_path.glob("*.wav")), jobs=1)
    shingle("merge", sharded, whole, "--shards", 3)
    assert (
        sum(bool(s.tracks) for s in Catalogue(sharded, scheduler=cluster.address).info().shards) > 1
    )
    (tmp_path / "d.wav").unlink()  # so that it is searched from its stored signs
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for command in ("scan", "dupes"):
        expected = shingle(command, whole, "--format", "jsonl", "--jobs", 1, scheduler=None).out
        assert len(parsed(expected)) == 2
        assert shingle(command, sharded, "--format", "jsonl", "--jobs", 1).out == expected
    assert Catalogue(sharded, scheduler=cluster.address).scan().searched == 0
    assert not [*scratch.iterdir(), *drafts(cluster)]


def test_a_backup_is_one_catalogue_that_needs_no_cluster(cluster, shingle, both, tmp_path):
    _, sharded = both
    gone = Path(shutil.copy(COPY, tmp_path))
    sharded.index(gone)
    sharded.label(Label(gone, "T-1"), Label("low-tide/8", "T-2", {"owner": "archive"}))
    gone.unlink()
    sharded.remove(missing=True, force=True)
    sharded.compact()
    sharded.calibrate(false_positive_rate=0.3)

    assert "holds 24 tracks" in shingle("backup", sharded.info().folder, tmp_path / "safe").err
    assert [path.name for path in (tmp_path / "safe").glob("d*")] == ["data.mdb"]
    assert not drafts(cluster)
    safe = Catalogue(tmp_path / "safe")
    assert safe.verify() == []
    assert (safe.tracks(), safe.shelved()) == (sharded.tracks(), sharded.shelved())
    assert ([track.id for track in safe.shelved()], safe.track("low-tide/8").id) == (["T-1"], "T-2")
    assert safe.info().thresholds == sharded.info().thresholds
    assert safe.query(NOISY, mode="copy", nearest=9) == sharded.query(NOISY, mode="copy", nearest=9)


def test_a_backup_that_fails_leaves_nothing(cluster, split, tmp_path, monkeypatch):
    sharded, run = Catalogue(split, scheduler=cluster.address), Shards.run

    def compact_meanwhile(shards, calls):
        if getattr(next(iter(calls.values())), "func", None) is gathering._chunk:
            sharded.compact()
        return run(shards, calls)

    monkeypatch.setattr(Shards, "run", compact_meanwhile)
    with pytest.raises(ShingleError, match=r"cannot back up .* compacted while being copied"):
        sharded.backup(tmp_path / "safe")
    assert not (tmp_path / "safe").exists()
    assert not drafts(cluster)


def test_shards_can_be_dealt_out_anew(cluster, shingle, split, six_tracks, tmp_path):
    shingle("merge", tmp_path / "three", split, "--shards", 3)
    three = Catalogue(tmp_path / "three", scheduler=cluster.address)
    assert (three.tracks(), three.verify()) == (Catalogue(six_tracks).tracks(), [])


def test_monitor(shingle, split, six_tracks, broadcast):
    def events(folder, **where):
        arguments = broadcast, "--patience", 0, "--format", "jsonl"
        output = shingle("monitor", folder, *arguments, **where).out
        return [event | {"time": ""} for event in parsed(output)]

    expected = events(six_tracks, scheduler=None)
    assert len(expected) == 4
    assert events(split) == expected


def test_monitor_goes_on_when_a_playing_track_is_removed(cluster, split, broadcast, monkeypatch):
    reader, writer = (Catalogue(split, scheduler=cluster.address) for _ in range(2))
    events = reader.monitor(broadcast, patience_seconds=0)
    first, screen = next(events), ShardSnapshot.screen

    def remove_and_screen(*arguments):
        monkeypatch.setattr(ShardSnapshot, "screen", screen)
        writer.remove(first.track)
        return screen(*arguments)

    monkeypatch.setattr(ShardSnapshot, "screen", remove_and_screen)
    assert sorted((Path(event.track).stem, event.event) for event in events) == [
        ("low-tide", "end"),
        ("paper-kites", "end"),
        ("paper-kites", "start"),
    ]


def test_serve_answers_and_then_tells_of_a_lost_shard(cluster, split, six_tracks, impatient):
    with (
        running(split, "--jobs", "1", "--scheduler", cluster.address) as (url, _),
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        answer = Result.from_dict(client.post("/query", content=COPY.read_bytes()).json())
        assert answer.matches
        assert answer.matches == Catalogue(six_tracks).query(COPY).matches
        assert client.get("/info").json()["tracks"] == 6
        cluster.kill("b")
        refusal = client.post("/query", content=COPY.read_bytes())
        assert (refusal.status_code, "a shard is missing" in refusal.text) == (500, True)
        cluster.start("b")
        assert client.post("/query", content=COPY.read_bytes()).status_code == 200
