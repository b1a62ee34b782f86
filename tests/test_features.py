"""The shingler, with librosa and SciPy as oracles."""

import librosa
import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.fft import dct

from shingle import Samples, Settings, shingle_blocks
from shingle.settings import PRESETS
from shingle.shingler.banded import Banded
from shingle.shingler.lfcc import cepstra_of, relief_of
from shingle.shingler.pcp import log_pcp
from shingle.shingler.shingles import shingles
from shingle.shingler.spectrum import BAND_HZ, spectra
from shingle.shingler.windows import Windower, moving_mean
from tools.fixtures import compose, perform, resample

RATE = 11025
MUSIC = perform(compose(2, seconds=20), RATE)


def bands(samples, chosen=PRESETS["default"]):
    return np.concatenate([block.bands for block in spectra([samples], chosen)])


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def test_bands_follow_librosas_spectrogram():
    ours = bands(MUSIC)[::2]  # two hops are a whole number of samples
    theirs = np.abs(librosa.stft(MUSIC, n_fft=2048, hop_length=2205)).T / np.sqrt(2048)
    hertz = librosa.fft_frequencies(sr=RATE, n_fft=2048)
    narrow = BAND_HZ < 270  # these bands are narrower than a bin, and so interpolate
    expected = np.array([np.interp(BAND_HZ[narrow], hertz, frame) for frame in theirs])
    assert ours[:, narrow] == pytest.approx(expected, rel=1e-2, abs=1e-4)
    areas = ours @ np.gradient(BAND_HZ)
    assert areas == pytest.approx(theirs[:, hertz >= 55].sum(axis=1) * hertz[1], rel=0.06, abs=0.1)


def test_pitch_classes_follow_librosas_chroma():
    ours = log_pcp(bands(MUSIC))[::2, 0]
    theirs = librosa.feature.chroma_stft(
        y=MUSIC, sr=RATE, hop_length=2205, tuning=0, base_c=False
    ).T
    assert np.corrcoef(np.exp(ours).ravel(), theirs.ravel())[0, 1] > 0.6
    tone = np.sin(2 * np.pi * 523.25 * np.arange(RATE) / RATE).astype(np.float32)
    assert log_pcp(bands(tone))[5, 0].argmax() == 3  # C, counting from A


def test_published_lfcc_are_dct_coefficients_1_to_20():
    logs = np.log(bands(MUSIC) + np.float32(1e-9))
    ours = cepstra_of(logs, PRESETS["paper"])[:, 0]
    assert ours == pytest.approx(dct(logs, norm="ortho")[:, 1:21], abs=2e-3)


def test_the_shingler_gives_unit_shingles_at_true_times():
    gapped = np.r_[MUSIC[: 8 * RATE], np.zeros(60 * RATE), MUSIC[8 * RATE : 16 * RATE]]
    blocks = list(shingle_blocks(Samples(gapped, RATE)))
    seconds, lfcc, pcp = (np.concatenate(part) for part in zip(*blocks, strict=True))
    assert (lfcc.shape[1], pcp.shape[1]) == (600, 360)
    assert np.linalg.norm(lfcc, axis=1) == pytest.approx(1, abs=1e-4)
    assert np.linalg.norm(pcp, axis=1) == pytest.approx(1, abs=1e-4)
    steps = np.diff(seconds)
    assert np.sum(~np.isclose(steps, 0.1)) == 1
    assert seconds[steps.argmax() : steps.argmax() + 2] == pytest.approx([7.6, 68.5], abs=0.2)


def test_hashed_terms_are_the_temporal_dct_of_the_shingle():
    frames, centres = cepstra_of(relief_of(bands(MUSIC)), Settings()), np.array([40, 99])
    whole = shingles(frames, centres).reshape(2, 30, 20)
    assert whole[0] == pytest.approx(frames[25:55, 0])
    expected = dct(whole, axis=1, norm="ortho")[:, 1:9].reshape(2, 1, 160)
    assert shingles(frames, centres, terms=8) == pytest.approx(expected, abs=1e-4)


def test_a_warp_undoes_resampling():
    speed = 2 ** (3 / 12)
    original = cepstra_of(relief_of(bands(MUSIC)), Settings())
    altered = cepstra_of(relief_of(bands(resample(MUSIC, speed))), Settings(), (0, 3))
    true = shingles(original, np.array([round(80 * speed)]), terms=8)
    unshifted, undone = shingles(altered, np.array([80]), tempo=speed, terms=8)[0]
    assert cosine(true, undone) > 0.85
    assert abs(cosine(true, unshifted)) < 0.4


@settings(max_examples=15, derandomize=True, deadline=None)
@given(strategies.lists(strategies.integers(0, 3 * RATE), max_size=6))
def test_frames_do_not_depend_on_how_samples_are_cut(cuts):
    blocks = np.split(MUSIC[: 3 * RATE], sorted(cuts))
    cut = np.concatenate([block.bands for block in spectra(blocks, Settings())])
    assert cut == pytest.approx(bands(MUSIC[: 3 * RATE]), abs=1e-5)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    strategies.lists(strategies.integers(1, 30), min_size=1, max_size=8), strategies.integers(0, 15)
)
def test_window_cores_tile_the_stream(sizes, before):
    stream, windower = np.arange(sum(sizes)), Windower(before, 10, 3)
    windows = [w for block in np.split(stream, np.cumsum(sizes)[:-1]) for w in windower.push(block)]
    windows += windower.finish()
    assert np.array_equal(np.concatenate([w.frames[list(w.core)] for w in windows]), stream)
    assert all(w.frames[0] == w.offset and w.core.start <= before for w in windows)


@pytest.mark.parametrize("length", [1, 3, 15, 21, 51])
@pytest.mark.parametrize("shape", [(1,), (9, 2), (70, 3, 2)])
def test_a_moving_mean_covers_the_frames_that_exist(shape, length):
    frames, reach = np.random.default_rng(0).random(shape, np.float32), length // 2
    expected = [frames[max(i - reach, 0) : i + reach + 1].mean(axis=0) for i in range(len(frames))]
    assert moving_mean(frames, length) == pytest.approx(np.array(expected), abs=1e-6)


def test_a_banded_product_is_the_plain_one():
    rng = np.random.default_rng(0)
    matrix = np.triu(np.tril(rng.random((60, 37), np.float32), 2), -9)
    frames = rng.random((5, 60), np.float32)
    assert Banded(matrix).apply(frames) == pytest.approx(frames @ matrix, abs=1e-5)
