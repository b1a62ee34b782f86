"""Detail frames, by which shared audio is proven. They hold six times what LFCC frames do."""

from functools import cache

import numpy as np

from shingle.arrays import Bytes, Doubles, Floats
from shingle.shingler.banded import Banded
from shingle.shingler.lfcc import frequency_axis
from shingle.shingler.spectrum import BAND_HZ, triangles
from shingle.shingler.windows import moving_mean
from shingle.units import BANDS, semitones_to_ratio

DETAIL_BANDS = 128
DETAIL_KNEE_HZ = 300.0
PREDICTION = 0.5  # of a frame, which is taken from the next

DETAIL_HZ: Doubles = (
    np.geomspace(BAND_HZ[0] + DETAIL_KNEE_HZ, BAND_HZ[-1] + DETAIL_KNEE_HZ, DETAIL_BANDS)
    - DETAIL_KNEE_HZ
)


def details_of(levelled: Floats) -> Floats:
    """Frames × … × 128: the fine structure of the relief, less what the last seconds foretell."""
    fine = detail_basis().apply(levelled.reshape(-1, BANDS)).reshape(*levelled.shape[:-1], -1)
    fine -= moving_mean(fine, 31)
    fine[1:] -= PREDICTION * fine[:-1]
    fine[~levelled.any(axis=-1)] = 0
    return fine


def signs_of(frames: Floats) -> Bytes:
    """One bit a detail band, which is all that a catalogue keeps. Silence is all zeros."""
    return np.packbits(frames > 0, axis=-1, bitorder="little")


def detail_pcp(frames: Floats) -> Floats:
    """The part of detail frames that pitch classes account for, in 12 orthonormal dimensions."""
    return frames @ _pitch_class_basis()


def transposed(frames: Floats, pitch: float) -> Floats:
    """Detail frames, had the audio been lower by `pitch` semitones."""
    return frames @ _transposition(pitch) if pitch else frames


def transposed_fit(cross: Floats, pitch: float) -> float:
    """The sum of the products of `transposed(a, pitch)` with b, from aᵀb."""
    return float(np.vdot(cross, _transposition(pitch)))


@cache
def detail_basis() -> Banded:
    places = frequency_axis(BAND_HZ, DETAIL_KNEE_HZ)[:, None] * (DETAIL_BANDS - 1)
    pooling = triangles(places, np.arange(DETAIL_BANDS, dtype=np.float64), 1.0)
    return Banded(pooling - moving_mean(pooling.T, 17).T)


@cache
def _transposition(pitch: float) -> Floats:
    """Lanczos interpolation, since the detail bands are barely finer than the peaks in them."""
    sources = frequency_axis(DETAIL_HZ * semitones_to_ratio(pitch), DETAIL_KNEE_HZ) * (
        DETAIL_BANDS - 1
    )
    gaps = np.arange(DETAIL_BANDS)[:, None] - sources
    weights, near = np.zeros(gaps.shape, np.float32), np.abs(gaps) < 3
    weights[near] = np.sinc(gaps[near]) * np.sinc(gaps[near] / 3)
    return weights


@cache
def _pitch_class_basis() -> Floats:
    semitones = 12 * np.log2(DETAIL_HZ / BAND_HZ[0])[:, None]
    weights = np.maximum(0, 1 - np.abs((semitones - np.arange(12) + 6) % 12 - 6))
    resolved = DETAIL_HZ[:, None] > 100  # below this, a band is wider than a semitone
    return np.asarray(np.linalg.qr(weights * resolved).Q, np.float32)
