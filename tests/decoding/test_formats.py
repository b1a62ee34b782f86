"""However intact audio is stored, it decodes to the same samples at the same times."""

import gc
import os
import struct
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from shingle.decoding import FileFacts, Recording, Samples, ffmpeg
from tests.decoding.signals import RATE_HZ, assert_heard, decode, music, stereo
from tests.encoding import DEFAULTS, write_audio

# These containers do not record the delay that the encoder adds.
UNTRIMMED = {".aac", ".ac3", ".avi", ".mp2", ".ts", ".wma"}


def write_music(path, seconds=2, rate_hz=44_100, **how):
    return write_audio(path, stereo(music(seconds, rate_hz)), rate_hz, **how)


def assert_clean(path, seconds=2, **tolerances):
    decoded, recording = decode(path)
    assert_heard(decoded, music(seconds), **tolerances)
    assert len(decoded) / RATE_HZ == pytest.approx(seconds, abs=0.1)
    assert recording.warnings == []


@pytest.mark.parametrize("suffix", DEFAULTS)
def test_containers(tmp_path, suffix):
    path = write_music(tmp_path / f"a{suffix}")
    assert_clean(path, within_s=0.05 if suffix in UNTRIMMED else 0.001, likeness=0.9)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[("a.wav", f"pcm_{kind}") for kind in ["u8", "s24le", "s32le", "f32le", "f64le", "mulaw"]],
        ("a.wav", "adpcm_ms"),
        ("a.aiff", "pcm_s24be"),
        ("a.m4a", "alac"),
        ("a.ogg", "flac"),
    ],
)
def test_codecs(tmp_path, name, codec):
    assert_clean(write_music(tmp_path / name, codec=codec))


@pytest.mark.parametrize("options", [{"rf64": "always"}, {"write_bext": "1", "write_peak": "on"}])
def test_wav_with_other_chunks(tmp_path, options):
    assert_clean(write_music(tmp_path / "a.wav", options=options))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_sound_of_a_video(tmp_path, suffix):
    assert_clean(write_music(tmp_path / f"a{suffix}", video=True), within_s=0.05)


@pytest.mark.parametrize("codec", ["flac", "wavpack"])
def test_sound_that_starts_after_the_picture_keeps_its_time(tmp_path, codec):
    decoded, recording = decode(write_music(tmp_path / "a.mkv", codec=codec, video=True, start_s=1))
    assert_heard(decoded, music(2), at_s=1)
    assert recording.warnings == []


@pytest.mark.parametrize("rate_hz", [8_000, 11_025, 22_050, 37_801, 48_000, 192_000, 768_000])
def test_rates(tmp_path, rate_hz):
    assert_clean(write_music(tmp_path / "a.wav", 1, rate_hz), 1, likeness=0.999)


def test_another_output_rate(tmp_path):
    decoded, _ = decode(write_music(tmp_path / "a.flac", 1, 48_000), 44_100)
    np.testing.assert_allclose(decoded[100:-100], music(1, 44_100)[100:-100], atol=0.005)


@pytest.mark.parametrize(
    ("tone_hz", "low_db", "high_db"), [(4_000, -0.1, 0.1), (5_000, -3, 0), (6_600, -200, -50)]
)
def test_resampler_keeps_5_khz_and_stops_aliases(tone_hz, low_db, high_db):
    tone = np.sin(2 * np.pi * tone_hz * np.arange(44_100) / 44_100)
    decoded, _ = decode(Samples(tone, 44_100))
    assert low_db < 10 * np.log10(2 * np.mean(decoded[100:-100] ** 2)) < high_db


@pytest.mark.parametrize("gain", [1e-6, 3.0, 32_768.0])
def test_any_level_is_kept(tmp_path, gain):
    path = write_audio(tmp_path / "a.wav", gain * music(1, 44_100), 44_100, codec="pcm_f32le")
    np.testing.assert_allclose(decode(path)[0][50:-50] / gain, music(1)[50:-50], atol=0.005)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38])
def test_wild_floats_spoil_only_their_moment(tmp_path, bad):
    samples = stereo(music(2, 44_100))
    samples[30_000, 1] = bad
    decoded, _ = decode(write_audio(tmp_path / "a.wav", samples, 44_100, codec="pcm_f32le"))
    assert np.count_nonzero(~np.isclose(decoded, music(2), atol=0.01)) < 50
    assert np.isfinite(decoded).all()


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".ogg", ".m4a", ".wav", ".aac"])
@pytest.mark.parametrize("name", ["b.MP3", "b.jpg", "b.txt", "b"])
def test_misleading_extensions(tmp_path, suffix, name):
    path = write_music(tmp_path / f"a{suffix}", 0.5).rename(tmp_path / name)
    assert_clean(path, 0.5, within_s=0.05)


@pytest.mark.parametrize(
    "name",
    [
        "two words ",
        "it's \"quoted\" ''",
        "concat:a|b",
        "a:b,c;d=e[f]\\g",
        "-%03d?#",
        "line\nbreak",
        "夜曲 песня",
        os.fsdecode(b"caf\xe9"),
    ],
    ids=ascii,
)
def test_odd_relative_names_take_the_quick_way(tmp_path, monkeypatch, name):
    write_music(tmp_path / "a.flac", 0.5).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(ffmpeg, "_read_carefully")
    assert_clean(name, 0.5)


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".mp4"])
def test_cover_art(tmp_path, suffix):
    assert_clean(write_music(tmp_path / f"a{suffix}", cover=True))


def test_flac_behind_an_id3_tag(tmp_path):
    path = write_music(tmp_path / "a.flac")
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + path.read_bytes())
    assert_clean(path)


def ogg_checksum(page):
    value = 0
    for byte in page:
        value ^= byte << 24
        for _ in range(8):
            value = value << 1 ^ (0x1_04C1_1DB7 if value >> 31 else 0)
    return value


def test_an_ogg_that_only_libsndfile_reads(tmp_path):
    path = write_music(tmp_path / "a.ogg", tags={"title": "Sea"})
    data = path.read_bytes()
    # The first page, with its checksum blanked and a byte too many in its 30-byte packet.
    page = bytearray(data[:22] + bytes(4) + bytes([1, 31]) + data[28:58] + bytes(1))
    struct.pack_into("<I", page, 22, ogg_checksum(page))
    path.write_bytes(page + data[58:])
    with pytest.raises(av.FFmpegError):
        av.open(path)
    assert_clean(path)
    assert decode(path)[1].tags["title"] == "Sea"


def test_opus_that_skips_a_long_start(tmp_path):
    path = write_music(tmp_path / "a.opus", 3)
    data = path.read_bytes()
    page = bytearray(data[:22] + bytes(4) + data[26:47])
    struct.pack_into("<H", page, page.index(b"OpusHead") + 10, 48_000)
    struct.pack_into("<I", page, 22, ogg_checksum(page))
    path.write_bytes(page + data[47:])
    decoded, recording = decode(path)
    assert (len(decoded) / RATE_HZ, recording.warnings) == (pytest.approx(2, abs=0.05), [])


def flac_frames(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux()]


@pytest.mark.parametrize("change", [(32_000, "PCM_16"), (48_000, "PCM_24")])
def test_flac_that_changes_its_rate_or_depth(tmp_path, change):
    for name, (rate_hz, subtype) in {"a": (48_000, "PCM_16"), "b": change}.items():
        soundfile.write(tmp_path / f"{name}.flac", music(8, rate_hz), rate_hz, subtype)
    first, second = (flac_frames(tmp_path / f"{name}.flac") for name in "ab")
    (tmp_path / "c.flac").write_bytes(b"".join(first[:20] + second[20:]))
    decoded, recording = decode(tmp_path / "c.flac")
    left = music(8)[round(20 * 4096 / change[0] * RATE_HZ) :]
    assert_heard(decoded, left, at_s=20 * 4096 / 48_000)
    assert recording.warnings == []


def test_mp3_of_a_free_bit_rate(tmp_path):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    path = write_music(tmp_path / "a.mp3", 2, 48_000, options=bare)
    frames = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 384).copy()
    frames[:, 2] &= 0x0F
    path.write_bytes(frames)
    assert_clean(path, within_s=0.05)


@pytest.mark.parametrize(
    ("suffix", "codec", "lossless"),
    [(".mp3", "mp3", False), (".flac", "flac", True), (".wav", "pcm_s16le", True)],
)
def test_facts(tmp_path, suffix, codec, lossless):
    path = write_music(tmp_path / f"a{suffix}", 8)
    facts = decode(path)[1].facts
    assert facts == FileFacts(codec, lossless, facts.bit_rate, 2, 44_100, damaged=False)
    assert facts.bit_rate == pytest.approx(path.stat().st_size, rel=0.02)
    os.truncate(path, path.stat().st_size // 2)
    assert decode(path)[1].facts.damaged


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_big_endian_wav(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", music(2, 8_000), 8_000, subtype, endian="BIG")
    assert_clean(tmp_path / "a.wav")


@pytest.mark.parametrize("subtype", ["G721_32", "NMS_ADPCM_16", "NMS_ADPCM_24", "NMS_ADPCM_32"])
def test_telephone_wav_that_ffmpeg_would_decode_as_noise(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", music(2, 8_000), 8_000, subtype)
    decoded, recording = decode(tmp_path / "a.wav")
    assert_heard(decoded, music(2), likeness=0.9)
    assert not recording.warnings


@pytest.mark.parametrize("stated", [0, 1_000, 0x7FFF_FFFF, 0xFFFF_FFFF])
def test_wav_that_lies_about_its_length(tmp_path, stated):
    path = write_music(tmp_path / "a.wav")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, stated)
    path.write_bytes(data)
    assert_clean(path)


@pytest.mark.parametrize("start", [b"id3 " + struct.pack("<I", 50_000), b"ID3\3\0\0\0\0"])
def test_tags_after_a_wav_are_not_audio(tmp_path, start):
    path = write_music(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() + start + b"\x55" * 50_000)
    assert_clean(path)


@pytest.mark.parametrize("stated", [0, 1_000, 2**36 - 1])
def test_flac_that_lies_about_its_length(tmp_path, stated):
    path = write_music(tmp_path / "a.flac")
    data = bytearray(path.read_bytes())
    (fields,) = struct.unpack_from(">Q", data, 18)
    struct.pack_into(">Q", data, 18, fields >> 36 << 36 | stated)
    path.write_bytes(data)
    assert_heard(decode(path)[0], music(2))


def test_mp3_without_a_length(tmp_path):
    # The bit rate at the start suggests four times the true length.
    bare = {"write_xing": "0", "id3v2_version": "0"}
    thin = write_music(tmp_path / "a.mp3", bit_rate=32_000, options=bare)
    rich = write_music(tmp_path / "b.mp3", bit_rate=256_000, options=bare)
    thin.write_bytes(thin.read_bytes() + rich.read_bytes())
    decoded, recording = decode(thin)
    assert_heard(decoded, music(2), at_s=2, within_s=0.1)
    assert recording.warnings == []


@pytest.mark.parametrize(
    ("first", "second"), [(".mp3", ".mp3"), (".ogg", ".ogg"), (".opus", ".opus"), (".opus", ".ogg")]
)
@pytest.mark.parametrize("rate_hz", [44_100, 32_000])
def test_joined_files(tmp_path, first, second, rate_hz):
    one = write_music(tmp_path / f"a{first}", 4)
    other = write_audio(tmp_path / f"b{second}", stereo(music(2, rate_hz, seed=1)), rate_hz)
    one.write_bytes(one.read_bytes() + other.read_bytes())
    decoded, recording = decode(one)
    assert_heard(decoded, music(4))
    assert_heard(decoded, music(2, seed=1), at_s=4, within_s=0.1)
    assert recording.warnings == []


@pytest.mark.parametrize("suffix", [".mp3", ".opus"])
def test_joined_stereo_and_mono(tmp_path, suffix):
    one = write_music(tmp_path / f"a{suffix}")
    other = write_audio(tmp_path / f"b{suffix}", music(2, 44_100, seed=1), 44_100)
    one.write_bytes(one.read_bytes() + other.read_bytes())
    assert_heard(decode(one)[0], music(2, seed=1), at_s=2, within_s=0.1)


def test_a_long_file_comes_in_blocks_with_flat_memory(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.tile(music(10, 8_000), 60), 8_000)
    decode(write_music(tmp_path / "imports.wav", 0.1))
    tracemalloc.start()
    try:
        shapes = [(block.dtype, block.shape) for block in Recording(path, RATE_HZ).blocks()]
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    lengths = [length for _, (length,) in shapes]
    assert {dtype for dtype, _ in shapes} == {np.dtype(np.float32)}
    assert sum(lengths) == 600 * RATE_HZ
    assert all(10 <= length / RATE_HZ <= 25 for length in lengths[:-1])
    assert peak_bytes < 6e6  # the whole is 26 MB


def test_files_are_closed_without_the_garbage_collector(tmp_path):
    path = write_music(tmp_path / "a.wav", 30, 8_000)
    gc.collect()
    gc.disable()
    try:
        before = sorted(Path("/dev/fd").iterdir())
        decode(path)
        next(Recording(path, RATE_HZ).blocks())
        assert sorted(Path("/dev/fd").iterdir()) == before
    finally:
        gc.enable()
