import json
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from shingle import AudioError, Catalogue, CatalogueError, ShingleError
from shingle.runtime.cluster import connection, hosting, spreading
from shingle.runtime.cluster.connection import Cluster
from shingle.runtime.cluster.searching import ShardSnapshot
from shingle.storage import indexing
from shingle.storage.records import LFCC
from shingle_index.search import Request
from tests.cluster.conftest import parsed, until
from tests.conftest import FIXTURES

MUSIC = FIXTURES / "catalogue"
COPY = FIXTURES / "suspects" / "altered-copy.mp3"
SUSPECTS = [COPY, *(FIXTURES / "suspects" / f"{n}.ogg" for n in ("remix", "cover", "stranger"))]


@pytest.fixture(scope="module")
def expected(six_tracks):
    catalogue = Catalogue(six_tracks)
    found = [json.loads(json.dumps(catalogue.query(path).to_dict())) for path in SUSPECTS]
    assert [bool(line["matches"]) for line in found] == [True, True, True, False]
    return found


def test_a_plain_catalogue_is_indexed_whole_though_a_worker_is_killed(
    cluster, run_shingle, shingle, expected, tmp_path, monkeypatch
):
    folder, victim = tmp_path / "plain", cluster.workers()["a"]
    cluster.processes["a"].send_signal(signal.SIGSTOP)  # so that it dies with files in hand
    with ThreadPoolExecutor() as threads:
        command = "index", "-c", folder, "--scheduler", cluster.address, MUSIC
        run = threads.submit(run_shingle, *command)
        until(lambda: run.done() or cluster.client.processing()[victim])
        assert not run.done(), run.result().stderr
        cluster.kill("a")
    assert run.result().returncode == 0, run.result().stderr
    assert "Added 6 tracks" in run.result().stderr
    assert Catalogue(folder).verify() == []

    monkeypatch.chdir(COPY.parent)  # the workers are elsewhere
    names = [*(path.name for path in SUSPECTS), "gone.mp3"]
    *lines, gone = parsed(shingle("query", folder, *names, "--format", "jsonl", status=1).out)
    assert [line["matches"] for line in lines] == [line["matches"] for line in expected]
    assert [line["query"] for line in lines] == names[:-1]
    assert gone == {"query": "gone.mp3", "error": "no such file"}


def test_shards_lose_nothing_with_their_worker_and_judge_as_one_catalogue(
    cluster, shingle, expected, tmp_path, monkeypatch
):
    def restart_once(done, total):
        if done == 3:
            cluster.kill("a")
            cluster.start("a")

    monkeypatch.setattr(indexing, "COMMIT_SECONDS", 0)
    folder, before = tmp_path / "sharded", cluster.workers()["a"]
    catalogue = Catalogue(folder, create=True, scheduler=cluster.address, shards=2)
    summary = catalogue.index(MUSIC, progress=restart_once)
    assert (summary.added, summary.errors) == (6, {})
    assert cluster.workers()["a"] != before
    assert [path.name for path in folder.iterdir()] == ["shards.json"]
    shards = catalogue.info().shards
    assert {Path(shard.folder).parents[1].name for shard in shards} == {"a", "b"}
    assert all(shard.tracks for shard in shards)

    assert "sound, and holds 6 tracks" in shingle("verify", folder).err
    assert "6 unchanged" in shingle("index", folder, MUSIC).err
    assert parsed(shingle("query", folder, *SUSPECTS, "--format", "jsonl").out) == expected


@pytest.mark.parametrize("probes", [None, 100])
def test_shards_return_the_hits_of_one_index(cluster, split, six_tracks, probes):
    whole, sharded = Catalogue(six_tracks), Catalogue(split, scheduler=cluster.address)
    shape = 200, len(whole._parts.hashers[LFCC].planes)
    vectors = np.random.default_rng(0).standard_normal(shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = []
    for catalogue in (whole, sharded):
        with catalogue._searcher.searching() as snapshot:
            hits = snapshot.search(LFCC, vectors, Request(1.9, 3, probes))
            hashes = [snapshot.track(track).sha256 for track in snapshot.ids(5)]
            found.append((hits.vector.tolist(), hits.distance.tolist(), hashes))
    assert len(found[0][0]) > 200
    assert found[0] == found[1]


def test_shards_do_not_count_towards_dask_s_memory_limit(cluster, split):
    def maps_a_shard(process):
        return any(part.path.endswith("data.mdb") for part in process.memory_maps())

    assert Catalogue(split, scheduler=cluster.address).query(COPY, mode="copy").matches
    worker = psutil.Process(cluster.processes["a"].pid)
    assert not maps_a_shard(worker)
    assert any(map(maps_a_shard, worker.children()))


def test_a_missing_shard_is_an_error(cluster, shingle, split, impatient):
    opened = Catalogue(split, scheduler=cluster.address)
    cluster.kill("b")
    output = shingle("query", split, COPY, "--format", "jsonl", status=1)
    assert output.out == ""
    assert "a shard is missing" in output.err
    with pytest.raises(CatalogueError, match="a shard is missing"):
        list(opened.query_many([COPY, COPY]))

    name = json.loads((split / "shards.json").read_text())["id"]
    shutil.copytree(cluster.folder / "b" / name, cluster.folder / "a" / name, dirs_exist_ok=True)
    assert opened.query(COPY).matches[0].kind == "copy"  # from the shard's new place
    cluster.start("b")
    assert "copies of the shard" in shingle("list", split, status=1).err


def test_upkeep_reaches_every_shard(cluster, shingle, six_tracks, tmp_path):
    folder, song, twin = tmp_path / "sharded", tmp_path / "song", tmp_path / "twin\udce9"
    by_hash = sorted(Catalogue(six_tracks).tracks(), key=lambda track: track.sha256)
    first, last = by_hash[0], by_hash[-1]
    shingle("merge", folder, six_tracks, "--shards", 2)
    catalogue = Catalogue(folder, scheduler=cluster.address)
    assert catalogue.tracks() == Catalogue(six_tracks).tracks()

    shutil.copy(first.path, song)
    assert "1 moved or duplicated" in shingle("index", folder, song).err
    shingle("label", folder, song, "--id", "T-1")
    shutil.copy(last.path, song)  # which sends the path to the other shard
    shingle("index", folder, song)
    assert catalogue.track(first.path).paths == (first.path,)
    assert catalogue.track(last.path).paths == (last.path, str(song))
    assert (catalogue.track(str(song)).id, catalogue.track(first.path).id) == (None, "T-1")

    song.rename(twin)
    catalogue.index(twin)
    assert catalogue.track(last.path).paths == (last.path, str(twin))
    twin.unlink()
    assert catalogue.remove(missing=True).paths == (str(twin),)
    messages = shingle("remove", folder, first.path, last.path, "never", status=1).err
    assert "Removed 2 paths and 2 tracks" in messages
    assert messages.count("not in the catalogue") == 1
    shingle("compact", folder)
    assert len(parsed(shingle("list", folder, "--format", "jsonl").out)) == 4
    assert "Shard 1" in shingle("info", folder).out


def test_a_track_removed_during_a_query_is_not_reported(cluster, split, monkeypatch):
    reader, writer = (Catalogue(split, scheduler=cluster.address) for _ in range(2))
    screen = ShardSnapshot.screen

    def remove_and_screen(*arguments):
        writer.remove(MUSIC / "harbour-lights.ogg")
        return screen(*arguments)

    assert reader.query(COPY, mode="copy").matches
    monkeypatch.setattr(ShardSnapshot, "screen", remove_and_screen)
    assert reader.query(COPY, mode="copy").matches == ()


def test_a_sharded_catalogue_is_never_taken_for_a_plain_one(cluster, shingle, split, six_tracks):
    for command in (["index", COPY], ["query", COPY], ["dupes"]):
        output = shingle(command[0], split, *command[1:], scheduler=None, status=1)
        assert "it is in shards" in output.err
    assert (
        "cannot be references" in shingle("query", split, COPY, "--references", split, status=1).err
    )
    assert "is 2, not 3" in shingle("index", split, COPY, "--shards", 3, status=1).err
    assert "other settings" in shingle("index", split, COPY, "--preset", "paper", status=1).err
    assert "new or empty" in shingle("index", six_tracks, COPY, "--shards", 2, status=1).err
    shingle("index", split, COPY, "--shards", 2, scheduler=None, status=2)


def test_a_crash_costs_one_file_and_no_worker(cluster):
    before = cluster.workers()
    jobs = ["import os; os.abort()", "pass"]
    answers = dict(spreading.run_each(Cluster.connect(cluster.address), exec, jobs, jobs=None))
    assert isinstance(answers[jobs[0]], AudioError)
    assert answers[jobs[1]] is None
    assert cluster.workers() == before


def test_workers_refuse_what_is_not_theirs(shingle, six_tracks, monkeypatch):
    query = "query", six_tracks, COPY, SUSPECTS[1]
    with monkeypatch.context() as patch:
        patch.setattr(spreading, "_stamp", lambda file: (1, 1))
        assert shingle(*query, status=1).err.count("does not see this same file") == 2
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "another-machine")
        assert "only workers on its own machine" in shingle(*query, status=1).err
    monkeypatch.setattr(connection, "RELEASE", "0.0.1")
    assert "and this is 0.0.1" in shingle(*query, status=1).err


def test_no_shard_is_kept_on_a_network_file_system(tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(ShingleError, match="on nfs4"):
        hosting._refuse_network(tmp_path / "id" / "0")


def test_dask_is_loaded_only_for_a_scheduler(six_tracks):
    script = "import sys; sys.modules['dask'] = None; from shingle.cli import main; main()"
    command = [sys.executable, "-c", script, "list", "-c", six_tracks]
    assert subprocess.run(command, capture_output=True).returncode == 0
    run = subprocess.run([*command, "--scheduler", "127.0.0.1:1"], capture_output=True, text=True)
    assert (run.returncode, ".[cluster]" in run.stderr) == (1, True)


def test_no_command_waits_for_a_cluster_that_is_not_there(cluster, shingle, impatient, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        output = shingle("index", tmp_path / "new", COPY, scheduler=address, status=1)
    assert "cannot reach the scheduler" in output.err
    opened = Catalogue(tmp_path / "opened", create=True, scheduler=cluster.address)
    cluster.kill("a")
    cluster.kill("b")
    with pytest.raises(ShingleError, match="are gone"):
        opened.index(COPY)
    assert "has no workers" in shingle("index", tmp_path / "new", COPY, status=1).err
    assert not (tmp_path / "new").exists()
