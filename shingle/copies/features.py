"""What shared audio is recognised by: LFCC frames to find it, and detail frames to prove it.

Both come from the *relief*: how far each band stands out from its surroundings, an octave and a
half wide and 1.5 s long. Level, equalisation and compression leave the relief nearly as it was.
"""

from functools import cache

import numpy as np

from shingle.arrays import Bytes, Doubles, Floats
from shingle.banded import Banded
from shingle.settings import Settings
from shingle.spectrum import BAND_HZ, triangles
from shingle.streams import moving_mean
from shingle.units import BANDS, BANDS_PER_OCTAVE, semitones_to_ratio

COEFFICIENTS = 20
DETAIL_BANDS = 128
DETAIL_KNEE_HZ = 300.0
CONTEXT_FRAMES = 40  # how far the features of a frame or shingle look, either way

_DETAIL_HZ: Doubles = (
    np.geomspace(BAND_HZ[0] + DETAIL_KNEE_HZ, BAND_HZ[-1] + DETAIL_KNEE_HZ, DETAIL_BANDS)
    - DETAIL_KNEE_HZ
)
_NODES: Doubles = np.linspace(0, BANDS - 1, 17)
_TO_NODES = triangles(np.arange(BANDS, dtype=np.float64)[:, None], _NODES, 36.0)
_FROM_NODES = triangles(_NODES[:, None], np.arange(BANDS, dtype=np.float64), _NODES[1])


def relief(bands: Floats) -> Floats:
    """Frames × BANDS, zero in silence."""
    nodes = moving_mean(bands @ _TO_NODES, 15)
    # The floor keeps bands that hold nothing, as above a telephone's range, from standing out.
    nodes += 0.15 * nodes.mean(axis=1, keepdims=True) + np.float32(1e-20)
    ratios = 1.4 * nodes @ _FROM_NODES  # reused: fresh arrays cost as much as the arithmetic
    np.divide(bands, ratios, out=ratios)
    ratios += 1  # log1p takes four times as long as log
    return np.log(ratios, out=ratios)


def lulls(bands: Floats) -> Floats:
    """Frames × BANDS: above 1 where the sound is softer than just before and after.

    Music under speech is heard in the lulls.
    """
    nodes = bands @ _TO_NODES
    levels = np.log(nodes + 1e-3 * nodes.mean() + np.float32(1e-20))
    gains: Floats = np.exp(np.clip(moving_mean(levels, 21) - levels, -3, 0.7))
    return gains @ _FROM_NODES


def cepstral_input(bands: Floats, levelled: Floats, settings: Settings) -> Floats:
    """What the cepstra are taken of: the relief, or log magnitudes as published."""
    return levelled if settings.levelled else np.log(bands + np.float32(1e-9))


def lfcc(spectra: Floats, settings: Settings, pitches: tuple[float, ...] = (0,)) -> Floats:
    """Frames × pitches × 20: the cepstra, had the audio been lower by each of `pitches`."""
    cepstra = spectra @ _cepstral_basis(settings, pitches)
    return cepstra.reshape(len(spectra), len(pitches), COEFFICIENTS)


def log_pcp(bands: Floats) -> Floats:
    """Frames × 1 × 12: the log of the magnitude in each pitch class from A, as published."""
    classes = np.rint(np.arange(BANDS) * 12 / BANDS_PER_OCTAVE)[:, None] % 12 == np.arange(12)
    sums = bands @ classes.astype(np.float32)
    # Relative to the frame's level, or every shingle would point along the level alone.
    shares: Floats = sums / (sums.mean(axis=1, keepdims=True) + 1e-20)
    return np.asarray(np.log(shares + np.float32(1e-3))[:, None])


def details(levelled: Floats) -> Floats:
    """Frames × 128: the fine structure of the relief, less what the last seconds foretell."""
    fine = _detail_basis().apply(levelled)
    fine -= moving_mean(fine, 31)
    fine[1:] -= 0.5 * fine[:-1]
    fine[~levelled.any(axis=1)] = 0
    return fine


def signs(frames: Floats) -> Bytes:
    """One bit a detail band, which is all that a catalogue keeps. Silence is all zeros."""
    return np.packbits(frames > 0, axis=-1, bitorder="little")


def detail_pcp(frames: Floats) -> Floats:
    """The part of detail frames that pitch classes account for, in 12 orthonormal dimensions."""
    return frames @ _pitch_class_basis()


def transposed(frames: Floats, pitch: float) -> Floats:
    """Detail frames, had the audio been lower by `pitch` semitones."""
    return frames @ _transposition(pitch) if pitch else frames


def transposed_fit(cross: Floats, pitch: float) -> float:
    """How well `transposed(a, pitch)` fits b, from aᵀb."""
    return float(np.vdot(cross, _transposition(pitch))) / _transposition_norm(pitch)


def whitened(frames: Floats) -> Floats:
    """Turn down the directions in which the frames (… × time × dimensions) vary most.

    A held chord or a repeated note is then counted once, not once a frame.
    """
    variances, axes = np.linalg.eigh(frames.mT @ frames)
    shares = np.maximum(variances, 0) / (variances.mean(axis=-1, keepdims=True) + 1e-20)
    return np.asarray(frames @ ((axes / np.sqrt(shares + 0.7)[..., None, :]) @ axes.mT))


def _axis(hertz: Doubles, knee_hz: float) -> Doubles:
    """Where frequencies lie, from 0 at the lowest band to 1 at the highest."""
    low, high = np.log(BAND_HZ[[0, -1]] + knee_hz)
    return np.asarray((np.log(hertz + knee_hz) - low) / (high - low))


@cache
def _cepstral_basis(settings: Settings, pitches: tuple[float, ...]) -> Floats:
    orders = settings.first_coefficient + settings.coefficient_step * np.arange(COEFFICIENTS)
    blocks = []
    for pitch in pitches:
        places = _axis(BAND_HZ / semitones_to_ratio(pitch), settings.knee_hz)
        widths = np.gradient(places) * (BANDS - 1) * (np.abs(places - 0.5) < 0.501)
        phases = (places * (BANDS - 1) + 0.5) / BANDS
        blocks.append(np.cos(np.pi * np.outer(phases, orders)) * widths[:, None])
    return np.asarray(np.hstack(blocks) * np.sqrt(2 / BANDS), np.float32)


@cache
def _detail_basis() -> Banded:
    places = _axis(BAND_HZ, DETAIL_KNEE_HZ)[:, None] * (DETAIL_BANDS - 1)
    pooling = triangles(places, np.arange(DETAIL_BANDS, dtype=np.float64), 1.0)
    return Banded(pooling - moving_mean(pooling.T, 17).T)


@cache
def _transposition(pitch: float) -> Floats:
    """Lanczos interpolation, since the detail bands are barely finer than the peaks in them."""
    sources = _axis(_DETAIL_HZ * semitones_to_ratio(pitch), DETAIL_KNEE_HZ) * (DETAIL_BANDS - 1)
    gaps = np.arange(DETAIL_BANDS)[:, None] - sources
    weights, near = np.zeros(gaps.shape, np.float32), np.abs(gaps) < 3
    weights[near] = np.sinc(gaps[near]) * np.sinc(gaps[near] / 3)
    return weights


@cache
def _transposition_norm(pitch: float) -> float:
    return float(np.linalg.norm(_transposition(pitch)))


@cache
def _pitch_class_basis() -> Floats:
    semitones = 12 * np.log2(_DETAIL_HZ / BAND_HZ[0])[:, None]
    weights = np.maximum(0, 1 - np.abs((semitones - np.arange(12) + 6) % 12 - 6))
    resolved = _DETAIL_HZ[:, None] > 100  # below this, a band is wider than a semitone
    return np.asarray(np.linalg.qr(weights * resolved).Q, np.float32)
