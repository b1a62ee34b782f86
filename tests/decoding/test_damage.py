"""Damaged files give what they hold, and unusable ones give a cause."""

import os
import re
import struct
import wave

import av
import numpy as np
import pytest

from shingle.decoding import Recording, limits
from shingle.errors import AudioError
from tests.decoding.signals import RATE_HZ, assert_heard, decode, music, stereo
from tests.encoding import write_audio, write_silent_video

SECONDS = 10
SUFFIXES = [".flac", ".mp3", ".ogg", ".opus", ".m4a", ".mka", ".wav", ".aiff", ".wma"]


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """The bytes of the same music in each format."""
    folder = tmp_path_factory.mktemp("intact")
    samples = stereo(music(SECONDS, 24_000))
    options = {".m4a": {"movflags": "faststart"}, ".mka": {"cluster_time_limit": "500"}}
    return {
        suffix: write_audio(
            folder / f"a{suffix}", samples, 24_000, options=options.get(suffix)
        ).read_bytes()
        for suffix in SUFFIXES
    }


@pytest.fixture
def saved(tmp_path):
    def save(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def readable_s(recording):
    (warning,) = recording.warnings
    return float(re.fullmatch(r"damaged or cut short: ([\d.]+) s .*were readable", warning)[1])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_truncated_file(intact, saved, suffix):
    data = intact[suffix]
    decoded, recording = decode(saved(data[: len(data) * 13 // 20]))
    assert_heard(decoded, music(5), within_s=0.1, likeness=0.9)
    assert readable_s(recording) == pytest.approx(len(decoded) / RATE_HZ, abs=0.06)
    assert readable_s(recording) == pytest.approx(6.5, abs=1)


def with_hole(data, filler):
    start, length = len(data) * 6 // 10, len(data) // 10
    hole = {"zeros": bytes(length), "noise": np.random.default_rng(0).bytes(length), "cut": b""}
    return data[:start] + hole[filler] + data[start + length :]


@pytest.mark.parametrize(
    ("suffix", "filler"),
    [
        *[(s, f) for s in (".flac", ".ogg", ".opus") for f in ("zeros", "noise", "cut")],
        (".m4a", "zeros"),
        (".mka", "zeros"),
    ],
)
def test_a_hole_leaves_later_times_true(intact, saved, suffix, filler):
    decoded, recording = decode(saved(with_hole(intact[suffix], filler)))
    assert_heard(decoded, music(4.5))
    assert_heard(decoded, music(SECONDS)[9 * RATE_HZ :], at_s=9, within_s=0.05)
    assert 6.5 < readable_s(recording) < 9.5


@pytest.mark.parametrize("filler", ["zeros", "noise", "cut"])
def test_a_hole_in_an_mp3_is_reported(intact, saved, filler):
    decoded, recording = decode(saved(with_hole(intact[".mp3"], filler)))
    assert_heard(decoded[-2 * RATE_HZ :], music(SECONDS)[-2 * RATE_HZ :], within_s=0.1)
    assert readable_s(recording) == pytest.approx(9, abs=0.3)


def test_one_stray_packet_costs_nothing(intact, saved, tmp_path):
    path = tmp_path / "stray.ogg"
    with av.open(saved(intact[".ogg"])) as source, av.open(path, "w") as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        packets = [packet for packet in source.demux() if packet.size]
        stray = av.Packet(b"\x07stray")  # an odd first byte marks a header, of no known kind
        stray.pts = stray.dts = packets[-1].pts + packets[-1].duration
        stray.time_base = packets[-1].time_base
        for packet in [*packets, stray]:
            packet.stream = stream
            output.mux(packet)
    decoded, recording = decode(path)
    assert_heard(decoded, music(SECONDS))
    assert recording.warnings == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_damage_gives_audio_or_a_cause(intact, saved, suffix):
    rng = np.random.default_rng(0)
    for reach in (60, 300, 2_000, 20_000):
        data = np.frombuffer(intact[suffix][:20_000], dtype=np.uint8).copy()
        data[rng.integers(min(reach, len(data)), size=5)] = rng.integers(256, size=5)
        try:
            is_sound = np.isfinite(decode(saved(data.tobytes()))[0]).all()
        except AudioError as error:
            is_sound = len(str(error).splitlines()) == 1
        assert is_sound


def test_a_broadcast_in_which_other_streams_begin_midway(saved, tmp_path):
    def part(seconds, stream_id):
        options = {"mpegts_start_pid": str(stream_id)}
        path = write_audio(tmp_path / "a.ts", music(seconds, 32_000), 32_000, options=options)
        return path.read_bytes()

    others = b"".join(part(0.2, stream_id) for stream_id in range(300, 308))
    decoded, _ = decode(saved(part(8, 256) + part(8, 256) + others))
    assert_heard(decoded, music(8), at_s=8, within_s=0.1)


def assert_refused(path, cause):
    with pytest.raises(AudioError, match=cause) as caught:
        next(Recording(path, RATE_HZ).blocks())
    assert os.fspath(path) not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"Not music at all.\n" * 500, "not an audio file"),
        (bytes(20_000), "not an audio file"),
        (b"ID3\3\0\0\0\0\0\x20" + bytes(32), "not an audio file"),
        (b"OggS", "not an audio file"),
        (b"RIFF\0\0\0\0WAVE", "not an audio file"),
    ],
    ids=["empty", "text", "zeros", "tag", "ogg", "riff"],
)
@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.wav"])
def test_not_audio(saved, data, cause, name):
    assert_refused(saved(data, name), cause)


def test_video_without_sound(tmp_path):
    assert_refused(write_silent_video(tmp_path / "a.mp4"), "no sound track")


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    assert_refused(tmp_path / "pipe.wav", "not a regular file")
    assert_refused(tmp_path / "absent.wav", "no such file")
    assert_refused(tmp_path / "nul\0.wav", "no such file")
    assert_refused(tmp_path, "is a directory")


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
    ids=["ffconcat", "hls"],
)
@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
def test_playlists_are_not_followed(intact, saved, text, name):
    saved(intact[".mp3"], "other.mp3")
    assert_refused(saved(text.encode(), name), "not an audio file")


@pytest.mark.parametrize("protocol", ["file:", "concat:", "cache:"])
def test_urls_are_only_names(intact, saved, protocol):
    assert_refused(f"{protocol}{saved(intact['.mp3'])}", "no such file")


def write_wav(path, *, rate_hz=8_000, channels=1, frames=1_000):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 1, rate_hz, 0, "NONE", ""))
        file.writeframes(b"\x80" * channels * frames)
    return path


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"rate_hz": 1}, "1 Hz is outside the limits of 4,000 to 768,000 Hz"),
        ({"rate_hz": 768_001}, "768,001 Hz is outside the limits"),
        ({"channels": 65}, "65 channels are more than the limit of 64"),
        ({"frames": 0}, "no readable audio"),
    ],
)
def test_format_limits(tmp_path, shape, cause):
    assert_refused(write_wav(tmp_path / "a.wav", **shape), cause)


def test_too_long_a_file_is_refused_before_it_is_decoded(tmp_path):
    path = write_wav(tmp_path / "a.wav", rate_hz=4_000)
    length = 49 * 3600 * 4_000
    path.write_bytes(path.read_bytes()[:40] + struct.pack("<I", length))
    os.truncate(path, 44 + length)  # sparse
    assert_refused(path, "longer than the limit of 48 hours")


def test_the_duration_limit_holds_whatever_the_header_says(intact, saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 11)
    assert_refused(saved(intact[".ogg"] + intact[".opus"]), "longer than the limit")
