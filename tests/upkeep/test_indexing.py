"""Messy folders, odd names and lists, and files that move or change."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from shingle import Catalogue, Label
from shingle.shingler import collecting
from shingle.storage import indexing
from shingle.storage.analysis import analyse
from shingle.storage.database import Database
from tests.encoding import write_audio, write_silent_video
from tests.upkeep.helpers import audio_of, paths_in, sources_of

NAMES = ["a b", 'it\'s "so"', "http:x", "one,two;", "-dash", "Жук 音楽 🎵", "caf\udce9", "[b]%s{}"]


@pytest.fixture
def no_analysis(monkeypatch):
    def refuse(_function, entries, jobs):
        assert list(entries) == []
        return []

    monkeypatch.setattr(indexing, "run_each", refuse)


def test_bad_files_are_named_and_the_batch_goes_on(shingle, songs, folder, tmp_path):
    music = tmp_path / "music"
    music.mkdir()
    (music / "empty.mp3").touch()
    (music / "text.mp3").write_text("These are the words of a song.\n" * 50)
    (music / "playlist.mp3").write_text(f"ffconcat version 1.0\nfile '{songs[4]}'\n")
    write_silent_video(music / "mute.mp4")
    soundfile.write(music / "blip.wav", audio_of(songs[3], 0, 1).data, 11_025)
    soundfile.write(music / "slow.wav", np.zeros(9000), 2000)
    soundfile.write(music / "wide.wav", np.zeros((100, 100)), 8000)
    (music / "zz.wav").write_bytes(songs[3].read_bytes()[:200_000])
    causes = {
        "empty.mp3": "empty",
        "text.mp3": "not an audio file",
        "playlist.mp3": "not an audio file",
        "mute.mp4": "no sound",
        "blip.wav": "too short",
        "slow.wav": "limits of 4,000",
        "wide.wav": "limit of 64",
        "absent.wav": "no such file",
        "zz.wav": "warning: damaged or cut short: 9.1 s",
    }
    run = shingle("index", "-c", folder, "--jobs", 1, music / "absent.wav", music)
    *lines, summary = run.err.splitlines()
    said = dict(line.removeprefix(f"shingle: {music}/").split(": ", 1) for line in lines)
    assert (run.status, run.out, len(lines)) == (1, "", len(causes))
    assert {name: said[name] for name, cause in causes.items() if cause not in said[name]} == {}
    assert "Added 1 track" in summary
    assert "8 failed" in summary

    run = shingle("query", "-c", folder, "--jobs", 1, "--mode", "copy", "--format", "jsonl",
                  music / "text.mp3", music / "zz.wav")  # fmt: skip
    failed, found = map(json.loads, run.out.splitlines())
    assert run.status == 1
    assert failed == {"query": str(music / "text.mp3"), "error": "not an audio file"}
    assert found["matches"][0]["track"] == str(music / "zz.wav")


def test_other_files_in_a_folder_are_counted_and_tags_are_kept(shingle, songs, tmp_path):
    music, clip = tmp_path / "music", audio_of(songs[0])
    music.mkdir()
    write_audio(music / "song.flac", clip.data, clip.rate_hz, tags={"title": "Ünï"})
    (music / "cover.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(600))
    (music / "album.cue").write_text('FILE "song.flac" WAVE\n')
    (music / "all.m3u").write_text(f"{songs[1]}\nhttp://localhost/radio.mp3\n")
    run = shingle("index", "-c", tmp_path / "new", music)
    assert run.status == 0
    assert "3 passed over" in run.err
    (track,) = Catalogue(tmp_path / "new").tracks()
    assert track.tags["title"] == "Ünï"


def test_odd_names_and_symlink_loops(shingle, songs, folder, tmp_path, monkeypatch):
    music = tmp_path / "music"
    music.mkdir()
    files = [music / f"{name}.wav" for name in NAMES]
    for number, file in enumerate(files):
        file.write_bytes(songs[3].read_bytes() + bytes(2 * number))
    (music / "loop").symlink_to(music)
    (music / "knot").symlink_to(music / "knot")
    monkeypatch.chdir(music)
    assert shingle("index", "-c", folder, "--jobs", 1, ".", "http:x.wav").status == 0
    assert paths_in(folder) == sorted(map(str, [*files, *songs[:3]]))
    listed = shingle("list", "-c", folder).out
    assert [file for file in files if f"{file}\n" not in listed] == []
    run = shingle("query", "-c", folder, "--mode", "copy", "--format", "jsonl", "caf\udce9.wav")
    answer = json.loads(run.out)
    assert answer["query"] == "caf\udce9.wav"
    assert {match["track"] for match in answer["matches"]} == set(map(str, files))
    assert shingle("remove", "-c", folder, "--", *(file.name for file in files)).status == 0
    assert paths_in(folder) == list(map(str, songs[:3]))


@pytest.mark.usefixtures("no_analysis")
def test_a_list_from_windows(shingle, songs, folder, tmp_path):
    listing = tmp_path / "list.txt"
    listing.write_bytes(f"\ufeff{songs[0]}\r\n\r\n{songs[1]} \r\n  \r\n".encode())
    run = shingle("index", "-c", folder, "--from-list", listing)
    assert run.status == 0
    assert "2 unchanged" in run.err


@pytest.mark.usefixtures("no_analysis")
def test_copied_moved_and_touched_files_are_not_analysed_again(songs, folder, tmp_path):
    catalogue, twin, moved = Catalogue(folder), tmp_path / "twin.wav", tmp_path / "moved.wav"
    shutil.copy(songs[0], twin)
    assert catalogue.index(twin).linked == 1
    twin.rename(moved)
    assert catalogue.index(moved).linked == 1
    os.utime(moved, (1, 1))
    assert catalogue.index(moved, *songs[:3]).unchanged == 4
    assert (str(songs[0]), str(moved)) in [track.paths for track in catalogue.tracks()]
    assert len(catalogue) == 3


def test_a_changed_file_replaces_its_audio_and_takes_no_labels(songs, folder, tmp_path):
    catalogue, file, twin = Catalogue(folder), tmp_path / "file.wav", tmp_path / "twin.wav"
    shutil.copy(songs[3], file)
    shutil.copy(songs[3], twin)
    summary = catalogue.index(file, twin, jobs=1)
    assert (summary.added, summary.linked) == (1, 1)
    catalogue.remove(twin)
    catalogue.label(Label(file, "T-1"))
    shutil.copy(songs[4], file)
    assert catalogue.index(file, jobs=1).replaced == 1
    assert (sources_of(folder, songs[3]), sources_of(folder, songs[4])) == ([], [str(file)])
    assert [track for track in catalogue.tracks() if track.id] == []
    assert [(track.path, track.id) for track in catalogue.shelved()] == [(str(file), "T-1")]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX locks")
@pytest.mark.usefixtures("no_analysis")
def test_a_catalogue_inside_the_indexed_folder_keeps_its_lock(folder):
    catalogue = Catalogue(folder)
    assert catalogue.index(folder.parent).passed_over == 2
    probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    done = subprocess.run([sys.executable, "-c", probe, folder / "lock.mdb"], capture_output=True)
    assert b"BlockingIOError" in done.stderr


def test_analysis_does_not_keep_the_samples(songs, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "PIECE_PROFILES", 100)  # the longest window, now a minute
    clip, peak_bytes = audio_of(songs[3]), {}
    for minutes in (3, 8):
        file = tmp_path / f"{minutes}.wav"
        soundfile.write(file, np.resize(clip.data, minutes * 60 * clip.rate_hz), clip.rate_hz)
        database = Database(folder)
        tracemalloc.start()
        analyse(file, database.settings, database.hashers)
        peak_bytes[minutes] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes[8] - peak_bytes[3] < 1_500_000  # the added samples take 13 MB


def test_an_ascii_locale_finds_the_same_paths(run_shingle, songs, folder, tmp_path):
    twin, listing = shutil.copy(songs[0], tmp_path / "café.wav"), tmp_path / "list.txt"
    listing.write_text(f"{twin}\n", encoding="utf-8")
    Catalogue(folder).index(twin)
    os.utime(twin, (1, 1))
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run_shingle("index", "-c", folder, "--from-list", listing, env=locale)
    assert "1 unchanged" in done.stderr
    assert run_shingle("remove", "-c", folder, "--from-list", listing, env=locale).returncode == 0
    assert (Catalogue(folder).track(str(twin)), Catalogue(folder).verify()) == (None, [])


def test_wrong_usage_exits_with_2(shingle, folder):
    for arguments in (["index"], ["remove"], ["label", "x"], ["label", "x", "--set", "y"]):
        assert shingle(*arguments, "-c", folder).status == 2


def test_listing_does_not_load_heavy_modules(folder):
    script = (
        "import sys; from shingle.cli import application\n"
        "for line in (['--help'], ['list', '-c', sys.argv[1]]):\n"
        "    application(line[0])(line, standalone_mode=False)\n"
        "sys.exit(any(name in sys.modules for name in ('numba', 'datasketch')))"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(".wav")) == (0, 3)
