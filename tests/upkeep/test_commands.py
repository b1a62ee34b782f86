"""remove, label, merge, compact, backup and verify."""

import gc
import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread

import pytest

from shingle import Catalogue, CatalogueError, Label, Settings
from shingle.storage.database import Database
from shingle.storage.records import compacted
from shingle_index import regrouping
from tests.conftest import FIXTURES
from tests.upkeep.helpers import audio_of, paths_in, sources_of
from tools.trials import pages


def test_remove_by_path_id_and_hash(shingle, songs, folder):
    catalogue = Catalogue(folder)
    catalogue.label(Label(songs[1], "T-1"))
    run = shingle("remove", "-c", folder, songs[0], "--id", "T-1", "--id", "T-9", "")
    assert (run.status, run.out.split()) == (1, [str(songs[0]), str(songs[1])])
    assert "T-9: not in the catalogue" in run.err
    assert (sources_of(folder, songs[0]), sources_of(folder, songs[2])) == ([], [str(songs[2])])
    assert catalogue.remove(ids=[catalogue.tracks()[0].sha256]).tracks == 1
    assert (sources_of(folder, songs[2]), catalogue.verify()) == ([], [])


def test_remove_a_folder_and_not_its_namesakes(shingle, songs, folder):
    assert shingle("remove", "-c", folder, str(songs[0].parent)[:-1]).status == 1
    assert "3 tracks" in shingle("remove", "-c", folder, "--dry-run", songs[0].parent).err
    assert len(paths_in(folder)) == 3
    assert shingle("remove", "-c", folder, f"{songs[0].parent}/").status == 0
    assert paths_in(folder) == []


def test_remove_missing_spares_what_never_was_a_file(shingle, songs, folder, tmp_path):
    catalogue = Catalogue(folder)
    twins = [shutil.copy(songs[0], tmp_path / name) for name in ("a.wav", "b.wav")]
    catalogue.index(*twins)
    catalogue.add("/in/memory", audio_of(songs[3]))
    for twin in twins:
        twin.unlink()
    (tmp_path / "empty.txt").touch()
    assert shingle(
        "remove", "-c", folder, "--missing", "--from-list", tmp_path / "empty.txt"
    ).status
    assert catalogue.remove(twins[0], songs[1], missing=True).paths == (str(twins[0]),)
    assert shingle("remove", "-c", folder, "--missing").out == f"{twins[1]}\n"
    assert len(catalogue) == 4


def test_labels_reach_matches(shingle, songs, folder, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text(f'\ufeffPath,ID,owner,year\r\n\r\n{songs[0]},A-1,"Ada, Ltd",1843\r\nx,B,,\r\n')
    run = shingle("label", "-c", folder, "--from-csv", table)
    assert (run.status, run.err) == (1, "Labelled 1 file.\nshingle: x: not in the catalogue\n")
    assert shingle("label", "-c", folder, songs[0], "--set", "year=", "--set", "x=a=b").status == 0
    run = shingle("query", "-c", folder, "--mode", "copy", "--format", "jsonl", songs[0])
    (match,) = json.loads(run.out)["matches"]
    assert (match["id"], match["metadata"]) == ("A-1", {"owner": "Ada, Ltd", "x": "a=b"})
    assert f"{songs[0]}  (id A-1)" in shingle("list", "-c", folder).out


@pytest.mark.parametrize(
    ("text", "cause"), [("file,id\nx,1\n", "a column 'path'"), ("path,id\nx,1,2\n", "line 2")]
)
def test_a_malformed_table_of_labels_is_refused(shingle, folder, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    run = shingle("label", "-c", folder, "--from-csv", tmp_path / "labels.csv")
    assert run.status == 1
    assert cause in run.err


@pytest.mark.parametrize("delimiter", ";\t")
def test_labels_from_other_spreadsheets(shingle, songs, folder, tmp_path, delimiter):
    (tmp_path / "labels.csv").write_text(f"id{delimiter}path\n A,1 {delimiter}{songs[0]}\n")
    assert shingle("label", "-c", folder, "--from-csv", tmp_path / "labels.csv").status == 0
    assert Catalogue(folder).tracks()[0].id == "A,1"


def test_merge_pools_tracks_and_labels(shingle, songs, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(regrouping, "RUN_POSTINGS", 1)
    other = Catalogue(shutil.copytree(folder, tmp_path / "other"))
    other.add("fourth", audio_of(songs[3]))
    other.label(Label(songs[0], "theirs", {"a": "1"}))
    Catalogue(folder).label(Label(songs[0], "ours"))
    merged = tmp_path / "merged"
    run = shingle("merge", "-c", merged, folder, tmp_path / "other", merged.parent / "other")
    assert "added 1 track; 3 known" in run.err
    assert "added 0 tracks; 4 known" in run.err
    assert f"{songs[0]}: its id is 'ours', not 'theirs'" in run.err
    first = Catalogue(merged).tracks()[0]
    assert (first.id, first.metadata) == ("ours", {"a": "1"})
    assert (sources_of(merged, songs[3]), Catalogue(merged).verify()) == (["fourth"], [])
    assert other.merge(other).known == 4


def test_merge_takes_more_catalogues_than_could_be_open_at_once(run_shingle, tmp_path):
    resource = pytest.importorskip("resource")
    few_planes = replace(Settings(), tables=1, covers=replace(Settings().covers, tables=1))
    Catalogue(tmp_path / "blank", create=True, settings=few_planes).close()
    sources = [shutil.copytree(tmp_path / "blank", tmp_path / str(n)) for n in range(20)]
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (32, 32))
    assert run_shingle("merge", "-c", tmp_path / "all", *sources, preexec_fn=limit).returncode == 0


def test_merge_names_the_setting_that_differs(shingle, folder, tmp_path):
    Catalogue(tmp_path / "other", create=True, settings=replace(Settings(), index_step_frames=7))
    run = shingle("merge", "-c", folder, tmp_path / "other")
    cause = "it was made with other settings: index_step_frames is 4, not 7"
    assert (run.status, run.err) == (1, f"shingle: cannot use the catalogue {folder}: {cause}\n")
    with pytest.raises(CatalogueError, match="index_step_frames is 7, not 4"):
        Catalogue(folder).merge(Catalogue(tmp_path / "other"))


def test_compact_shrinks_the_folder_under_an_open_reader(shingle, songs, folder):
    def size_bytes():
        return sum(path.stat().st_size for path in folder.rglob("*.mdb"))

    catalogue, before = Catalogue(folder), size_bytes()
    catalogue.remove(songs[0])
    with Database(folder).read() as records:
        for _ in range(2):
            assert shingle("compact", "-c", folder).status == 0
        assert len(list(records.tracks())) == 2
    assert size_bytes() < before - 20_000
    assert [path.name for path in folder.iterdir()] == ["generation-2"]
    assert catalogue.query(songs[1], mode="copy").matches[0].track == str(songs[1])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_next_query_lets_go_of_a_compacted_file(songs, folder):
    catalogue = Catalogue(folder)
    gc.disable()
    try:
        catalogue.query(FIXTURES / "suspects/cover.ogg")
        catalogue.compact()
        catalogue.query(songs[1], mode="copy")
        assert f"{folder}/data.mdb" not in Path("/proc/self/maps").read_text()
    finally:
        gc.enable()


def test_compact_loses_no_write_that_overlaps_it(songs, folder):
    """One lands during the first copy, and one waits for the second, which holds the lock."""
    catalogue = Catalogue(folder)
    writers = [Thread(target=catalogue.remove, args=[song]) for song in songs[:2]]
    waiting = iter(writers)

    def rows(transaction):
        writer = next(waiting)
        writer.start()
        writer.join(None if writer is writers[0] else 0.2)
        return compacted(transaction)

    Database(folder).store.compact(rows)
    writers[1].join()
    assert (paths_in(folder), catalogue.verify()) == ([str(songs[2])], [])


def test_a_backup_answers_alike_and_overwrites_nothing(shingle, songs, folder, tmp_path):
    backup = tmp_path / "backups" / "monday"
    assert shingle("backup", "-c", folder, backup).status == 0
    assert Catalogue(backup).query(songs[0]) == Catalogue(folder).query(songs[0])
    run = shingle("backup", "-c", folder, backup)
    assert run.status == 1
    assert "new or empty folder" in run.err


def test_a_backup_goes_into_a_link_and_beside_what_a_system_left(shingle, folder, tmp_path):
    (tmp_path / "disk" / "lost+found").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    assert shingle("backup", "-c", folder, tmp_path / "link").status == 0
    assert ((tmp_path / "link").is_symlink(), len(Catalogue(tmp_path / "disk"))) == (True, 3)


def test_damage_is_neither_backed_up_nor_merged(shingle, folder, tmp_path):
    with Database(folder).store.write() as transaction:
        flip(transaction, "signs", *next(transaction.items("signs")))
    for run in (
        shingle("backup", "-c", folder, tmp_path / "backup"),
        shingle("merge", "-c", tmp_path / "merged", folder),
    ):
        assert (run.status, f"{folder}: it is damaged" in run.err) == (1, True)
    assert not (tmp_path / "backup").exists()


def test_with_any_page_overwritten_it_answers_rightly_or_fails_to_verify(songs, tmp_path):
    few_planes = replace(Settings(), tables=1, covers=replace(Settings().covers, tables=1))
    with Catalogue(tmp_path, create=True, settings=few_planes) as catalogue:
        catalogue.add("song", audio_of(songs[0]))
        catalogue.label(Label("song", "T-1"))
    assert len(pages.run(tmp_path, songs[:1], seed=0, every_way=False)) == 3


def flip(transaction, table, key, value):
    transaction.put(table, key, value[:20] + bytes([value[20] ^ 1]) + value[21:])


def drop(transaction, table, key, _value):
    transaction.delete(table, key)


def garble(transaction, table, key, _value):
    transaction.put(table, key, b"?")


@pytest.mark.parametrize(
    ("table", "spoil", "fault"),
    [
        ("signs", flip, "its frames have changed"),
        ("profiles", drop, "its frames are missing"),
        ("leaves", flip, "its postings are missing or have changed"),
        ("leaves", drop, "'leaves' is missing"),
        ("nodes", drop, "belong to no node"),
        ("tracks", drop, "some postings belong to no track"),
        ("tracks", garble, "cannot be read"),
        ("tracks", flip, "cannot be read"),
        ("paths", flip, "cannot be read"),
        ("paths", drop, "its paths do not lead to it"),
        ("paths", garble, "cannot be read"),
        ("contents", drop, "its hash does not lead to it"),
    ],
)
def test_verify_finds_each_kind_of_damage(shingle, folder, table, spoil, fault):
    assert shingle("verify", "-c", folder).status == 0
    with Database(folder).store.write() as transaction:
        spoil(transaction, table, *next(transaction.items(table)))
    run = shingle("verify", "-c", folder)
    assert run.status == 1
    assert fault in run.out


def test_verify_finds_a_zeroed_page(shingle, folder):
    Catalogue(folder).compact()
    with (folder / "generation-1" / "data.mdb").open("r+b") as file:
        file.seek(file.read().index(b'{"paths"') // 4096 * 4096)
        file.write(bytes(4096))
    run = shingle("verify", "-c", folder)
    assert run.status == 1
    assert "page" in run.out
