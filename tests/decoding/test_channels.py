"""The mono mix is the channel mean, unless that would lose the music."""

import numpy as np
import pytest

from shingle.decoding import Samples
from tests.decoding.signals import RATE_HZ, assert_heard, decode, music
from tests.encoding import write_audio


@pytest.mark.parametrize("shared", [1.0, 0.0, -0.3])
def test_ordinary_stereo_is_the_plain_mean(tmp_path, shared):
    left = music(2)
    samples = np.column_stack([left, shared * left + music(2, seed=1)])
    path = write_audio(tmp_path / "a.wav", samples, RATE_HZ, codec="pcm_f32le")
    np.testing.assert_allclose(decode(path)[0], samples.mean(axis=1), atol=1e-6)


def test_opposite_offsets_are_not_opposite_phase():
    samples = np.column_stack([0.1 * music(1) + 0.5, 0.1 * music(1) - 0.5])
    np.testing.assert_allclose(decode(Samples(samples, RATE_HZ))[0], 0.1 * music(1), atol=1e-6)


@pytest.mark.parametrize("suffix", [".flac", ".mp3"])
def test_opposite_phase_does_not_cancel(tmp_path, suffix):
    samples = np.outer(music(2, 44_100), [1, -1])
    assert_heard(decode(write_audio(tmp_path / f"a{suffix}", samples, 44_100))[0], music(2))


@pytest.mark.parametrize("gains", [[1, -1, 1, -1], [0, 0, 1, 0, -1, 0], [1, 1, -2], [1, -0.8]])
def test_any_phasing_adds_up(gains):
    decoded, _ = decode(Samples(np.outer(music(1), gains), RATE_HZ))
    np.testing.assert_allclose(decoded, music(1) * np.abs(gains).mean(), atol=1e-6)


def test_phase_is_followed_through_a_recording():
    part = music(40)
    samples = np.concatenate([np.outer(part, [1, sign]) for sign in (1, -1, 1)])
    decoded, _ = decode(Samples(samples, RATE_HZ))
    for at_s in (0, 40, 80):
        assert_heard(decoded, part[15 * RATE_HZ : 25 * RATE_HZ], at_s=at_s + 15)


@pytest.mark.parametrize(
    ("suffix", "channels", "used"),
    [
        *[(".flac", 8, used) for used in range(8)],
        *[(".wav", channels, channels - 1) for channels in (2, 3, 4, 5, 6, 7, 9, 64)],
        (".m4a", 6, 2),
        (".opus", 6, 5),
    ],
)
def test_music_in_one_channel_survives(tmp_path, suffix, channels, used):
    samples = np.outer(music(0.5, 48_000), np.arange(channels) == used)
    decoded, _ = decode(write_audio(tmp_path / f"a{suffix}", samples, 48_000))
    assert_heard(decoded, music(0.5))
