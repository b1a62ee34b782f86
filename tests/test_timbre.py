import librosa
import numpy as np
import pytest

from shingle.shingler.timbre import VARIANCE_FLOOR_DB2, Timbre, mfccs, timbre_distances


def noise(seed, frames=400, colour=0.0):
    white = np.random.default_rng(seed).standard_normal((frames, 257), np.float32)
    return white[:, 1:] + np.float32(colour) * white[:, :-1]


def test_mfccs_agree_with_librosa():
    windows = noise(0, 20, 0.8)
    framing = {"n_fft": 256, "hop_length": 256, "center": False}
    mel = librosa.filters.mel(sr=11025, n_fft=256, n_mels=36, htk=True, norm=None)
    power = mel @ np.abs(librosa.stft(windows.ravel(), **framing)) ** 2
    expected = librosa.feature.mfcc(S=librosa.power_to_db(power), n_mfcc=26)[1:].T
    assert np.allclose(mfccs(windows), expected, atol=0.01)


def test_blocks_add_up_to_the_whole_and_survive_storage():
    windows = np.vstack([noise(0), noise(1, colour=0.9)])
    blocks = np.split(windows, [0, 1, 500])
    merged = Timbre.from_bytes(sum(map(Timbre.from_windows, blocks), Timbre()).to_bytes())
    whole = Timbre.from_windows(windows)
    assert merged.frames == 800
    assert np.allclose(merged.mean, whole.mean, atol=1e-3)
    assert np.allclose(merged.covariance, whole.covariance, atol=1e-3)


def test_distance_is_the_sum_of_both_divergences():
    def divergence(a, b):
        own, other = (t.covariance + VARIANCE_FLOOR_DB2 * np.eye(25) for t in (a, b))
        ratio, step = np.linalg.solve(other, own), a.mean - b.mean
        spread = np.trace(ratio) - 25 - np.linalg.slogdet(ratio)[1]
        return (spread + step @ np.linalg.solve(other, step)) / 2

    a, b = Timbre.from_windows(noise(0)), Timbre.from_windows(noise(1, colour=0.7))
    expected = [[0, divergence(a, b) + divergence(b, a)]]
    assert np.allclose(timbre_distances([a], [a, b]), expected)


def test_colour_matters_and_level_does_not():
    tracks = noise(0), noise(0) / 1000, noise(1), noise(1, colour=0.9)
    timbres = [Timbre.from_windows(track) for track in tracks]
    quieter, alike, darker = timbre_distances(timbres[:1], timbres[1:])[0]
    assert quieter == pytest.approx(0, abs=1e-4)
    assert darker > 3 * alike


def test_degenerate_tracks_have_finite_distances():
    timbres = [Timbre(), *map(Timbre.from_windows, [noise(0, 1), np.zeros((9, 256), np.float32)])]
    assert np.isfinite(timbre_distances(timbres, timbres)).all()
    assert timbre_distances(timbres, []).shape == (3, 0)
