"""Pitch-class profiles (PCP): which notes sound, in the bass, the middle and the treble.

The input is magnitude spectra pooled into 36 bands an octave from 55 Hz, so class 0 is A.
`pitch_classes` reduces each block as it streams by, and `Profiles.from_pitch_classes` finishes a
track once its tuning can be known. Silent frames are zero and keep their place in time.
"""

import struct
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from shingle.arrays import Floats, Ints
from shingle.settings import CoverSettings
from shingle.shingler.banded import Banded
from shingle.shingler.shingles import norms, unit
from shingle.shingler.windows import moving_mean
from shingle.units import BANDS, BANDS_PER_OCTAVE

CLASSES = 12
BANDS_PER_SEMITONE = BANDS_PER_OCTAVE // CLASSES
# The centre and the deviation of each register's Gaussian weight, in semitones above 55 Hz.
REGISTER_SEMITONES = ((12, 7), (32, 7), (50, 9))
REGISTERS = len(REGISTER_SEMITONES)
# Keeps the noise in a nearly empty part of the spectrum from counting as peaks.
LEVEL_FLOOR = 0.02
PEAK_THRESHOLD = 0.8  # of the local level
# Less change than this is a held sound's flicker; scaled up, it would pass for music.
STILLNESS = 0.05
FULL_SCALE = 127
_HEADER = struct.Struct("<f")


@cache
def _transforms(level_bands: int) -> tuple[Banded, Floats]:
    """Matrices from the bands to their local level, and to one octave for each register."""
    band = np.arange(BANDS)
    near = np.abs(band[:, None] - band) <= level_bands // 2
    level = near / near.sum(axis=0)
    octave = band[:, None] % BANDS_PER_OCTAVE == np.arange(BANDS_PER_OCTAVE)
    semitones = band[:, None] / BANDS_PER_SEMITONE
    fold = [octave * np.exp(-(((semitones - at) / sd) ** 2) / 2) for at, sd in REGISTER_SEMITONES]
    # Denormal weights would slow the product down.
    return Banded(level), np.hstack(fold).round(6).astype(np.float32)


def pitch_classes(bands: Floats, settings: CoverSettings) -> Floats:
    """A block of spectra (frames x bands) as frames x registers x 36 thirds of a semitone."""
    level, fold = _transforms(settings.level_bands)
    peaks = level.apply(bands)  # reused from here on: fresh arrays cost more than the arithmetic
    peaks += LEVEL_FLOOR * bands.mean(axis=1, keepdims=True) + 1e-20
    np.divide(bands, peaks, out=peaks)
    peaks -= PEAK_THRESHOLD
    peaks *= peaks > 0
    np.sqrt(peaks, out=peaks)
    return (peaks @ fold).reshape(len(bands), REGISTERS, BANDS_PER_OCTAVE)


@dataclass(frozen=True, eq=False)
class Profiles:
    """All that is stored of a track. Profile i covers i to i + 1 times `profile_seconds`."""

    values: NDArray[np.int8]  # profiles x registers x 12
    tuning_semitones: float  # above A = 440 Hz, from −0.5 to 0.5

    @classmethod
    def from_pitch_classes(
        cls, classes: Floats, settings: CoverSettings, tuning: float | None = None
    ) -> "Profiles":
        """Tune, pool and quantise the concatenated blocks of `pitch_classes`.

        The tuning, in semitones, is estimated unless it is given.
        """
        thirds = np.arange(BANDS_PER_OCTAVE) / BANDS_PER_SEMITONE
        if tuning is None:
            phase = classes.sum(axis=0).sum(axis=0) @ np.exp(2j * np.pi * thirds)
            tuning = float(np.angle(phase)) / (2 * np.pi)
        offsets = (thirds[:, None] - tuning - np.arange(CLASSES) + 6) % CLASSES - 6
        weights = np.maximum(1 - 2 * np.abs(offsets), 0)
        weights -= weights.mean(axis=1, keepdims=True)  # centres each profile over its classes
        tuned = unit(classes.reshape(-1, BANDS_PER_OCTAVE) @ weights.astype(np.float32))
        pooled = _pool(tuned.reshape(-1, REGISTERS, CLASSES), settings.pooled_spectra)
        return cls(np.rint(FULL_SCALE * pooled).astype(np.int8), tuning)

    def __len__(self) -> int:
        return len(self.values)

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.tuning_semitones) + self.values.tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Profiles":
        values = np.frombuffer(stored, np.int8, offset=_HEADER.size)
        return cls(values.reshape(-1, REGISTERS, CLASSES), *_HEADER.unpack_from(stored))

    def cut(self, start: int, stop: int) -> "Profiles":
        return Profiles(self.values[start:stop], self.tuning_semitones)

    def changes(self, settings: CoverSettings) -> Floats:
        """How each profile departs from its surroundings. Silence and held sounds give zeros.

        Unrelated pieces share their keys and scales, which the moving average holds.
        """
        values = np.asarray(self.values / np.float32(FULL_SCALE), np.float32)
        sounding = np.asarray(self.values.any(axis=(1, 2), keepdims=True), np.float32)
        width = settings.centring_profiles
        values -= sounding * moving_mean(values, width) / (moving_mean(sounding, width) + 1e-9)
        changes: Floats = soft_unit(values, 0.1) * (norms(values) > STILLNESS)[..., None]
        return changes


def log_pcp(bands: Floats) -> Floats:
    """Frames × 1 × 12: the log of the magnitude in each pitch class from A, as published."""
    classes = np.rint(np.arange(BANDS) * 12 / BANDS_PER_OCTAVE)[:, None] % 12 == np.arange(12)
    sums = bands @ classes.astype(np.float32)
    # Relative to the frame's level, or every shingle would point along the level alone.
    shares: Floats = sums / (sums.mean(axis=1, keepdims=True) + 1e-20)
    return np.asarray(np.log(shares + np.float32(1e-3))[:, None])


def soft_unit(vectors: Floats, floor: float) -> Floats:
    """Scale the last axis towards unit norm, the less so the shorter it is beside `floor`."""
    return vectors / (norms(vectors)[..., None] + np.float32(floor))


def whiten(frames: Floats, strength: float) -> Floats:
    """Even out a piece's main directions, and bring each frame near unit norm.

    Its two or three main chords would otherwise outweigh all that sets the piece apart. A
    strength of 0 evens nothing, and a high one raises a sparse piece's noise to its notes' level.
    """
    variances, axes = np.linalg.eigh(frames.T @ frames)
    gains = (1 + strength * variances / (variances.mean() + 1e-9)) ** -0.5
    return soft_unit(frames @ ((axes * gains) @ axes.T), 0.3)


def lowering(registers: int) -> Ints:
    """Row k lists the columns that move flattened profiles down by k semitones."""
    above = (np.arange(CLASSES)[:, None] + np.arange(CLASSES)) % CLASSES
    return np.hstack([above + CLASSES * register for register in range(registers)])


def _pool(frames: Floats, size: int) -> Floats:
    """One frame in `size`, each a mean under a Hann window of twice that width."""
    window = np.hanning(2 * size + 1)[1:-1]
    count = len(frames) // size
    padded = np.pad(frames, [(size - 1 - size // 2, size), (0, 0), (0, 0)])
    pooled = np.zeros((count, *frames.shape[1:]), np.float32)
    for lag, weight in enumerate((window / window.sum()).astype(np.float32)):
        pooled += weight * padded[lag::size][:count]
    return pooled
