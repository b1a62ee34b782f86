"""Tags as taggers old and new have written them."""

import struct

import av
import numpy as np
import pytest

from shingle.decoding.tags import MAX_OTHER_TAGS, MAX_TAG_CHARACTERS
from tests.decoding.signals import decode
from tests.decoding.test_formats import assert_clean, write_music

CODE = "GBAAA0000001"


@pytest.mark.parametrize(
    ("suffix", "isrc_key"), [(".mp3", "TSRC"), (".flac", "ISRC"), (".ogg", "ISRC")]
)
def test_tags(tmp_path, suffix, isrc_key):
    tags = {"title": "夜曲", "ARTIST": "Ann", isrc_key: "GB0000000001"}
    _, recording = decode(write_music(tmp_path / f"a{suffix}", 0.5, tags=tags))
    expected = {"title": "夜曲", "artist": "Ann", "isrc": "GB0000000001"}
    assert expected.items() <= recording.tags.items()


def test_tags_are_bounded_and_keep_the_title(tmp_path):
    tags = {f"note{number}": "x" * 2_000 for number in range(200)} | {"title": "Last"}
    _, recording = decode(write_music(tmp_path / "a.flac", 0.5, tags=tags))
    assert len(recording.tags) == MAX_OTHER_TAGS + 1
    assert max(map(len, recording.tags.values())) == MAX_TAG_CHARACTERS
    assert recording.tags["title"] == "Last"


def id3v1(title, encoding):
    return b"TAG" + title.encode(encoding).ljust(124, b"\0") + b"\xff"


def id3v2(version, **frames):
    """Small enough that sizes are the same in bytes of seven bits."""
    body = b""
    for name, text in frames.items():
        data = b"\0" + text.encode("latin-1")
        size = len(data).to_bytes(3) if version == 2 else len(data).to_bytes(4) + bytes(2)
        body += name.encode() + size + data
    return b"ID3" + bytes([version, 0, 0]) + (len(body) + 16).to_bytes(4) + body + bytes(16)


def ape(picture=b"", **texts):
    items = [("Cover Art (Front)", 2, picture), *((k, 0, v.encode()) for k, v in texts.items())]
    body = b"".join(
        struct.pack("<2I", len(data), kind) + name.encode() + b"\0" + data
        for name, kind, data in items
    )
    header, footer = (
        b"APETAGEX" + struct.pack("<4I8x", 2000, len(body) + 32, len(items), flags << 29)
        for flags in (5, 4)
    )
    return header + body + footer


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (b"", id3v1("Café", "latin-1"), {"title": "Café"}),
        (b"", id3v1("Café", "utf-8"), {"title": "Café"}),
        (id3v2(3, TXXX="replaygain_track_gain\0-1 dB"), id3v1("É", "latin-1"), {"title": "É"}),
        (id3v2(3, TIT2="New"), id3v1("Old", "latin-1"), {"title": "New"}),
        (id3v2(4, TPE1="Ann\0Bo"), b"", {"artist": "Ann; Bo"}),
        (id3v2(2, TRC=CODE, TCM="Cy"), b"", {"isrc": CODE, "composer": "Cy"}),
        (b"", ape(Title="夜曲", Artist="Ann\0Bo"), {"title": "夜曲", "artist": "Ann; Bo"}),
        (b"", ape(Title="Whole") + id3v1("Who", "latin-1"), {"title": "Whole"}),
        (b"", ape(np.random.default_rng(0).bytes(60_000), ISRC=CODE), {"isrc": CODE}),
    ],
    ids=range(9),
)
def test_mp3_tags(tmp_path, before, after, expected):
    path = write_music(tmp_path / "a.mp3", options={"id3v2_version": "0"})
    path.write_bytes(before + path.read_bytes() + after)
    assert_clean(path)
    assert expected.items() <= decode(path)[1].tags.items()


@pytest.mark.parametrize(("value", "name"), [("Tape archive", "source"), (CODE, "isrc")])
def test_riff_tags(tmp_path, value, name):
    path = write_music(tmp_path / "a.wav", 0.5, tags={"title": "cafe", "ISRC": value})
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9", 1))
    tags = decode(path)[1].tags
    del tags["encoder"]
    assert tags == {"title": "café", name: value}


def test_a_stream_s_name_is_no_title(tmp_path):
    path = tmp_path / "a.mka"
    with av.open(write_music(tmp_path / "a.flac", 0.5)) as source, av.open(path, "w") as output:
        stream = output.add_stream_from_template(source.streams[0])
        stream.metadata["title"] = "Stereo"
        for packet in source.demux():
            packet.stream = stream
            output.mux([packet] * bool(packet.size))
    assert "title" not in decode(path)[1].tags
