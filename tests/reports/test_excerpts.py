import numpy as np
import pytest
import soundfile

from shingle.decoding import Recording, SoundTrack
from shingle.reports.pages import excerpts
from shingle.reports.pages.excerpts import RATE_HZ, Interval
from tests.encoding import write_audio

WANTED = [Interval(0, 1), Interval(6.5, 7.5)]


def noise(seconds, seed=0):
    """Low in pitch, so that every codec keeps its waveform."""
    white = np.random.default_rng(seed).standard_normal(seconds * 48_000)
    return np.convolve(white, np.hanning(32) / 40, "same")[:, None].repeat(2, axis=1)


def decoded(path):
    return np.concatenate([block.copy() for block in Recording(path, RATE_HZ).blocks()])


def assert_in_place(path):
    """Each excerpt is within 5 ms of where a search of the whole file would place it."""
    whole = decoded(path)
    found = excerpts.read(SoundTrack(path, None), WANTED, seconds=len(whole) / RATE_HZ)
    for interval, samples in zip(WANTED, found, strict=True):
        assert len(samples) == pytest.approx(RATE_HZ, abs=110)
        start = round(interval.start_seconds * RATE_HZ) + 5000
        probe = samples[5000:9000]
        fits = np.correlate(whole[start - 110 : start + 4110], probe) / (probe @ probe)
        assert fits.max() > 0.9


@pytest.mark.parametrize("suffix", [".mp3", ".ogg", ".opus", ".flac", ".m4a", ".wav", ".webm"])
def test_a_seek_lands_on_the_search_s_times(tmp_path, monkeypatch, suffix):
    path = write_audio(tmp_path / f"a{suffix}", noise(9), 48_000)
    monkeypatch.delattr(excerpts, "Recording")  # reading from the start is not allowed
    assert_in_place(path)


@pytest.mark.parametrize("suffix", [".mp3", ".ogg"])
def test_joined_files_keep_true_times(tmp_path, suffix):
    parts = [write_audio(tmp_path / f"{n}{suffix}", noise(4 + n, n), 48_000) for n in range(2)]
    joined = tmp_path / f"joined{suffix}"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_in_place(joined)


def test_big_endian_wav_gives_the_music_and_not_noise(tmp_path):
    soundfile.write(tmp_path / "a.wav", noise(9), 48_000, endian="BIG")
    assert (tmp_path / "a.wav").read_bytes().startswith(b"RIFX")
    assert_in_place(tmp_path / "a.wav")


def test_excerpts_are_equally_loud(tmp_path):
    levels = []
    for gain in (1, 0.01):
        (tmp_path / "a.mp3").write_bytes(excerpts.to_mp3(gain * noise(1)[:, 0]))
        levels.append(decoded(tmp_path / "a.mp3").std())
    assert levels == pytest.approx([excerpts.LOUDNESS_RMS] * 2, rel=0.1)
