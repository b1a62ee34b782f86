"""Labels follow the recording, and only a request drops one."""

import os
import shutil
from hashlib import sha256
from itertools import count
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from shingle import Catalogue, Label
from shingle.storage import indexing
from shingle.storage.database import Database
from shingle.storage.parts import Parts
from tests.encoding import write_audio
from tests.upkeep.helpers import audio_of, paths_in

pytestmark = pytest.mark.usefixtures("quick_analysis")


def retagged(song, tag):
    return song.read_bytes() + b"note\x04\0\0\0" + tag.to_bytes(4)


def ids_in(catalogue):
    return {Path(path).name: track.id for track in catalogue.tracks() for path in track.paths}


@pytest.fixture
def music(songs, tmp_path):
    folder = tmp_path / "disk" / "music"
    folder.mkdir(parents=True)
    for number, song in enumerate(songs[:3]):
        shutil.copy(song, folder / f"{number}.wav")
    return folder


@pytest.fixture
def catalogue(music, tmp_path):
    catalogue = Catalogue(tmp_path / "labelled", create=True)
    catalogue.index(music)
    catalogue.label(*(Label(music / f"{number}.wav", f"T-{number}") for number in range(3)))
    return catalogue


class LocalShards(Parts):
    """Shards without the network between them."""

    def __init__(self, folders):
        self._databases = list(map(Database, folders))
        self.folder, self.count, self.settings = (
            folders[0],
            len(folders),
            self._databases[0].settings,
        )

    @property
    def hashers(self):
        return self._databases[0].hashers

    def run(self, calls):
        return [call(self._databases[part]) for part, call in calls.items()]


@pytest.mark.parametrize("shards", [1, 3])
def test_any_history_leaves_each_recording_its_labels(songs, tmp_path, monkeypatch, shards):
    ticks, names = count(), st.sampled_from(["0.wav", "1.wav", "2.wav", "3.wav", "4.wav"])
    Catalogue(tmp_path / "blank", create=True).close()

    def blank():
        return shutil.copytree(tmp_path / "blank", tmp_path / f"c{next(ticks)}")

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.music = tmp_path / f"m{next(ticks)}"
            self.music.mkdir()
            (self.music / "cover.jpg").touch()
            self.catalogue = Catalogue(blank())
            if shards > 1:
                self.catalogue._parts = LocalShards([blank() for _ in range(shards)])
            self.files, self.hidden = {}, []  # each is a song and a tag
            self.songs_by_hash = {}
            for song in range(3):
                self.write(f"{song}.wav", (song, 0))
            self.catalogue.index(self.music)
            self.ids = {0: "T-0", 1: "T-1"}  # by song; the others have none
            self.catalogue.label(*(Label(self.music / f"{s}.wav", i) for s, i in self.ids.items()))

        def write(self, name, contents):
            self.files.pop(name, None)
            (self.music / name).unlink(missing_ok=True)
            if contents:
                (self.music / name).write_bytes(data := retagged(songs[contents[0]], contents[1]))
                os.utime(self.music / name, (1, 1))  # equal times, and the sizes are equal too
                self.songs_by_hash[sha256(data).hexdigest()] = contents[0]
                self.files[name] = contents

        @rule(one=names, other=names)
        def swap_or_rename(self, one, other):
            ours, theirs = self.files.get(one), self.files.get(other)
            self.write(one, theirs)
            self.write(other, ours)

        @rule(name=names, tag=st.integers(0, 2))
        def retag(self, name, tag):
            if name in self.files:
                self.write(name, (self.files[name][0], tag))

        @rule(name=names, song=st.integers(0, 3))
        def replace(self, name, song):
            self.write(name, (song, 0))

        @rule(name=names)
        def hide(self, name):
            self.hidden += [self.files[name]] if name in self.files else []
            self.write(name, None)

        @rule(name=names)
        def restore(self, name):
            if self.hidden:
                self.write(name, self.hidden.pop())

        @rule(name=names | st.just(""), commit_seconds=st.sampled_from([0, 100]))
        def index(self, name, commit_seconds):
            monkeypatch.setattr(indexing, "COMMIT_SECONDS", commit_seconds)
            if name in ("", *self.files):
                assert not self.catalogue.index(self.music / name).errors

        @rule()
        def remove_missing(self):
            self.catalogue.remove(missing=True)

        @rule()
        def merge_a_new_index(self):
            with Catalogue(blank()) as other:
                other.index(self.music)
                assert not self.catalogue.merge(other).conflicts

        @rule()
        def merge_into_a_new_catalogue(self):
            if shards == 1:
                self.catalogue, old = Catalogue(blank()), self.catalogue
                self.catalogue.merge(old)

        @invariant()
        def every_track_has_the_id_of_its_song_and_none_is_lost(self):
            held = [*self.catalogue.tracks(), *self.catalogue.shelved()]
            assert [t.id for t in held] == [
                self.ids.get(self.songs_by_hash[t.sha256]) for t in held
            ]
            assert {track.id for track in held} >= set(self.ids.values())

        def teardown(self):
            self.catalogue.index(self.music)
            self.catalogue.remove(missing=True)
            expected = {name: self.ids.get(song) for name, (song, _) in self.files.items()}
            assert ids_in(self.catalogue) == expected
            absent = set(self.ids.values()) - set(expected.values())
            assert {track.id for track in self.catalogue.shelved()} == absent
            assert self.catalogue.verify() == []

    examples = int(os.environ.get("HISTORIES", 6))
    options = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        History, settings=settings(max_examples=examples, stateful_step_count=30, **options)
    )


def test_renumbered_files_keep_their_ids_and_are_not_analysed(catalogue, music):
    for number in (2, 1, 0):
        (music / f"{number}.wav").rename(music / f"{number + 1}.wav")
    assert catalogue.index(music).linked == 3
    assert ids_in(catalogue) == {"1.wav": "T-0", "2.wav": "T-1", "3.wav": "T-2"}


@pytest.mark.parametrize("delay_s", [0, 0.025, 0.05, 0.14])
def test_another_encoding_gets_the_labels_whatever_its_delay(catalogue, music, delay_s):
    song = audio_of(music / "0.wav")
    (music / "0.wav").unlink()
    assert catalogue.remove(missing=True).shelved == 1
    delayed = np.concatenate([np.zeros(round(delay_s * song.rate_hz)), song.data])
    write_audio(music / "new.mp3", delayed, song.rate_hz)
    catalogue.index(music)
    assert (ids_in(catalogue)["new.mp3"], catalogue.shelved()) == ("T-0", [])


@pytest.mark.parametrize("seconds", [4, 0.7])
@pytest.mark.parametrize("delay_samples", [0, 500])
def test_a_version_with_another_part_gets_none(catalogue, music, songs, delay_samples, seconds):
    song, part = audio_of(music / "0.wav"), audio_of(songs[4], 4, seconds).data
    song.data[40_000 : 40_000 + len(part)] += 0.5 * part
    soundfile.write(music / "0.wav", np.pad(song.data / 2, (delay_samples, 0)), song.rate_hz)
    assert catalogue.index(music).shelved == 1
    assert ids_in(catalogue)["0.wav"] is None


def test_twins_keep_their_own_ids_and_a_tie_is_named(catalogue, music, songs):
    (music / "twin.wav").write_bytes(retagged(songs[0], 0))
    catalogue.index(music)
    catalogue.label(Label(music / "twin.wav", "other"))
    for tag, name in enumerate(["0.wav", "twin.wav", "third.wav"], 1):
        (music / name).write_bytes(retagged(songs[0], tag))
    (warning,) = catalogue.index(music).warnings[str(music / "third.wav")]
    assert "whose labels differ" in warning
    assert [ids_in(catalogue)[f"{n}.wav"] for n in (0, "twin", "third")] == ["T-0", "other", None]


def test_only_a_request_drops_labels(shingle, catalogue, music, tmp_path):
    hidden = (music / "0.wav").rename(tmp_path / "0.wav")
    folder = catalogue.info().folder
    assert "list --shelved" in shingle("remove", "-c", folder, "--missing").err
    assert "(id T-0)" in shingle("list", "-c", folder, "--shelved").out
    assert catalogue.remove(music / "1.wav", ids=["T-0"]).unmatched == ()
    catalogue.index(music, hidden)
    assert ids_in(catalogue) == {"0.wav": None, "1.wav": None, "2.wav": "T-2"}
    assert (catalogue.shelved(), catalogue.verify()) == ([], [])


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unmounted_disk_costs_nothing(shingle, catalogue, music, tmp_path, leaves_mount_point):
    folder, before = catalogue.info().folder, catalogue.tracks()
    copy = shutil.copytree(music, tmp_path / "copy")
    music.parent.rename(tmp_path / "away")
    if leaves_mount_point:
        music.parent.mkdir()
    run = shingle("remove", "-c", folder, "--missing")
    assert (run.status, "--force" in run.err, catalogue.tracks()) == (1, True, before)
    catalogue.index(copy)
    assert [(track.paths, track.id) for track in catalogue.tracks()] == [
        ((str(copy / f"{n}.wav"), str(music / f"{n}.wav")), f"T-{n}") for n in range(3)
    ]
    assert shingle("remove", "-c", folder, "--missing").status == 1
    assert "3 paths and 0 tracks" in shingle("remove", "-c", folder, "--missing", "--force").err


def test_a_moved_library_and_a_deleted_album_are_no_missing_disk(catalogue, music, songs, tmp_path):
    moved = music.rename(tmp_path / "moved")
    for album, files in {"kept": 5, "deleted": 2}.items():
        (moved / album).mkdir()
        for number in range(files):
            shutil.copy(songs[3], moved / album / f"{number}.wav")
    catalogue.index(moved)
    shutil.rmtree(moved / "deleted")
    assert len(catalogue.remove(missing=True).paths) == 2
    assert paths_in(catalogue.info().folder) == sorted(map(str, moved.rglob("*.wav")))


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "opus", "aac"])
def test_a_truncated_file_does_not_replace_the_good_one(catalogue, music, songs, suffix):
    file, song = music / f"song.{suffix}", audio_of(songs[3])
    write_audio(file, song.data, song.rate_hz)
    catalogue.index(file)
    before = catalogue.tracks()
    os.truncate(file, file.stat().st_size * 2 // 3)
    assert "is kept" in catalogue.index(file).errors[str(file)]
    assert catalogue.tracks() == before
    assert catalogue.index(file, force=True).replaced == 1


def test_a_path_through_a_link_names_the_file_that_it_opens(catalogue, music, songs, tmp_path):
    (tmp_path / "other" / "inner").mkdir(parents=True)
    (music / "link").symlink_to(tmp_path / "other" / "inner")
    real = shutil.copy(songs[3], tmp_path / "other" / "0.wav")
    assert catalogue.index(f"{music}/link/../0.wav").added == 1
    assert (catalogue.track(str(real)).id, catalogue.track(f"{music}/0.wav").id) == (None, "T-0")


def test_two_ids_for_identical_files_are_named(shingle, catalogue, music, tmp_path):
    twin, sheet = shutil.copy(music / "0.wav", music / "twin.wav"), tmp_path / "labels.csv"
    catalogue.index(twin)
    sheet.write_text(f"path,id\n{music}/0.wav,A\n{twin},B\n{music}/1.wav,C\n")
    run = shingle("label", "-c", catalogue.info().folder, "--from-csv", sheet)
    assert run.status == 1
    assert f"'A' for {music}/0.wav and 'B' for {twin}" in run.err
    assert ids_in(catalogue) == {"0.wav": "T-0", "twin.wav": "T-0", "1.wav": "C", "2.wav": "T-2"}


@pytest.mark.parametrize(
    "text",
    [
        "Our labels, May\n\npath,id\n{},A\n",
        "sep=;\nid;path\nA;{}\n;\n",
        'path,id,note\n{},A,"two\nlines, both short"\n',
    ],
)
def test_sheets_as_people_save_them(shingle, catalogue, music, tmp_path, text):
    file, sheet = (music / "0.wav").rename(music / "café.wav"), tmp_path / "labels.csv"
    catalogue.index(file)
    sheet.write_text(text.format(normalize("NFD", str(file))), encoding="utf-8")
    assert shingle("label", "-c", catalogue.info().folder, "--from-csv", sheet).status == 0
    assert ids_in(catalogue)["café.wav"] == "A"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'path,size\na.wav,7\nb.wav,"12 inch\nc.wav,7\n', "line 3 opens a quote"),
        (b'path,size\na.wav,"12 inch\nb.wav,7\nc.wav,12"\n', "line 2 opens a quote"),
        (b"path,id,ID\na.wav,1,2\n", "two columns 'id'"),
        ("path,id\ncafé.wav,1\n".encode("cp1252"), "Save it as 'CSV UTF-8'"),
        ("path,id\na.wav,1\n".encode("utf-16-le"), "Save it as 'CSV UTF-8'"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_cause(shingle, folder, tmp_path, data, cause):
    (tmp_path / "labels.csv").write_bytes(data)
    run = shingle("label", "-c", folder, "--from-csv", tmp_path / "labels.csv")
    assert (run.status, cause in run.err) == (1, True)
