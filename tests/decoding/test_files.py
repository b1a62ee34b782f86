"""Finding audio in folders and lists."""

import io
import os
import sys
from pathlib import Path

import pytest

from shingle.decoding import find_audio, read_list
from shingle.errors import ShingleError
from tests.decoding.signals import music, stereo
from tests.encoding import DEFAULTS, write_audio

NOT_AUDIO = {
    "cover.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
    "cover.webp": b"RIFF\0\1\0\0WEBPVP8 ",
    "photo.heic": b"\0\0\0\x18ftypheic",
    "album.cue": b'FILE "a.wav" WAVE\r\n',
    "rip.log": b"\xff\xfe" + "Copy OK".encode("utf-16-le"),
    "album.m3u": b"#EXTM3U\na.mp3\n",
    "notes": b"G" * 600,
    "._a.mp3": b"\0\5\x16\7\0\2\0\0",
    ".nomedia": b"",
}


def touch(folder, *names):
    paths = [folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def test_folders_are_searched_in_depth_and_in_order(tmp_path):
    paths = touch(tmp_path, "a/b/2.MP3", "a/c.flac", "b.wav", os.fsdecode(b"c\xe9/1.ogg"))
    assert find_audio([tmp_path]) == (list(map(str, paths)), 0)


def test_other_files_are_passed_over_and_counted(tmp_path):
    for name, data in NOT_AUDIO.items():
        (tmp_path / name).write_bytes(data)
    os.mkfifo(tmp_path / "pipe")
    assert find_audio([tmp_path]) == ([], len(NOT_AUDIO) + 1)


@pytest.mark.parametrize("suffix", DEFAULTS)
def test_audio_is_found_under_any_name(tmp_path, suffix):
    path = write_audio(tmp_path / f"a{suffix}", stereo(music(0.2, 48_000)), 48_000)
    path = path.rename(tmp_path / "a.jpg")
    assert find_audio([tmp_path]).files == [str(path)]


def test_named_files_are_always_tried_and_once(tmp_path):
    song, notes = touch(tmp_path, "a.mp3", "notes.txt")
    absent = tmp_path / "absent"
    assert find_audio([tmp_path, str(notes), song, absent]) == (
        [str(song), str(notes), str(absent)],
        0,
    )


def test_symlinks_are_followed_but_not_round_a_loop(tmp_path):
    (song,) = touch(tmp_path, "album/a.mp3")
    (tmp_path / "album/up").symlink_to(tmp_path)
    (tmp_path / "best").symlink_to("album")
    (tmp_path / "self").symlink_to("self")
    assert find_audio([tmp_path]) == ([str(song), str(tmp_path / "best/a.mp3")], 1)


def test_a_folder_that_cannot_be_listed_is_not_lost(tmp_path, monkeypatch):
    def deny(path):
        raise PermissionError

    monkeypatch.setattr(Path, "iterdir", deny)
    assert find_audio([tmp_path]) == ([str(tmp_path)], 0)


@pytest.mark.parametrize(("bom", "end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_list_files(tmp_path, bom, end, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, os.fsdecode(b"caf\xe9.mp3"))
    names = [b"a b.mp3", b"caf\xe9.mp3", "夜\u2028曲.ogg".encode()]
    file = tmp_path / "list.txt"
    file.write_bytes(bom + end.join([names[0], b"", b"  ", *names[1:], b""]))
    assert list(map(os.fsencode, read_list(file))) == names


def test_quotes_as_explorer_copies_them_unless_a_name_has_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "my music/a.mp3", "b.mp3", '"b.mp3"')
    Path("list.txt").write_text('"my music\\a.mp3"\n"b.mp3"\n')
    assert read_list("list.txt") == ["my music/a.mp3", '"b.mp3"']


def test_missing_list_file(tmp_path):
    with pytest.raises(ShingleError, match=r"cannot read the list .*absent\.txt"):
        read_list(tmp_path / "absent.txt")


@pytest.mark.parametrize(("name", "first"), [("a.txt", "#EXTM3U"), ("a.M3U8", "# Best of")])
def test_playlists(tmp_path, name, first):
    songs = touch(tmp_path, "lists/a.mp3", "b/2.mp3", "c/é 3.mp3", "d/é.mp3")
    lines = (
        first,
        "#EXTINF:12,A",
        "a.mp3",
        "..\\b\\2.mp3",
        songs[2].as_uri(),
        f"{tmp_path}/d/e\u0301.mp3",
    )
    (tmp_path / "lists" / name).write_text("\r\n".join(lines), "utf-8-sig")
    assert [Path(path).resolve() for path in read_list(tmp_path / "lists" / name)] == songs


def test_a_piped_list(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"#1.mp3\nb.mp3\n")))
    assert read_list(Path("-")) == ["#1.mp3", "b.mp3"]


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16-LE", "Windows-1252"])
def test_a_list_in_another_encoding_names_it(tmp_path, encoding):
    (song,) = touch(tmp_path, "café.mp3")
    (tmp_path / "list").write_text(f"{song}\n", encoding)
    with pytest.raises(ShingleError, match=f"{encoding[:6]}.*save it as UTF-8"):
        read_list(tmp_path / "list")
