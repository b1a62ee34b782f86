"""The second opinion on a pair: whether the notes agree, where the chords do.

Profiles are too slow to tell two tunes on one chord sequence apart. The stored signs have a frame
every 100 ms. They are folded into pitch classes in five registers, and compared along the path
that the profiles found. `tools/fit_covers.py` learns `note_filter.json` from rendered covers: the
mix of registers and intervals that another band is likeliest to keep.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from shingle.alignment.covers.warping import follow_band
from shingle.arrays import Bytes, Floats, Ints
from shingle.shingler.details import DETAIL_HZ
from shingle.shingler.pcp import CLASSES, lowering, whiten
from shingle.shingler.windows import moving_mean
from shingle.units import LOWEST_HZ

FILTER_FILE = Path(__file__).with_name("note_filter.json")
# The centre and the deviation of each register's Gaussian weight, in semitones above 55 Hz.
REGISTER_SEMITONES = ((18, 6), (29, 5), (39, 5), (49, 5), (61, 7))
LOWERED = lowering(len(REGISTER_SEMITONES))
CARRY = 0.3  # of a frame into the next, which undoes part of the signs' prediction
CENTRING_FRAMES = 21  # what lasts longer than this is the profiles' evidence
SOFTNESS = 3  # deviations
WHITENING = 0.3
SLIP_COST = 4.0  # for a frame off the guide's tempo, in deviations of the product of two frames
REACH_FRAMES = 6  # how far the notes may lie from where the profiles put them
SHIFTS = (0.38, 0.62)  # shares of a path, unlike any simple fraction that a form might have
VARIANCE_FLOOR = 400  # as of 40 s, so that a bar or two cannot prove much
FFT_STEP = 64  # lengths with no large prime factor are quick


@dataclass(frozen=True, eq=False)
class Notes:
    """A stretch of detail frames or their signs, made ready for comparison."""

    frames: Floats  # frames × 60, whitened
    covariance: Floats

    @classmethod
    def prepare(cls, details: Floats, tuning_semitones: float) -> "Notes":
        frames = folded(details, tuning_semitones) @ shipped_filter()
        frames /= np.sqrt(np.vdot(frames, frames) / len(frames)) + 1e-9
        frames = whiten(frames, WHITENING)
        return cls(frames, frames.T @ frames / np.float32(len(frames)))

    def against(self, track: "Notes", key: int, frames: Ints) -> Floats:
        """These frames in the track's key, scaled so that products have a deviation of 1."""
        lowered = LOWERED[key]
        variance = np.vdot(self.covariance[lowered][:, lowered], track.covariance) + 1e-6
        return np.asarray(self.frames[frames].take(lowered, axis=1) / np.float32(variance**0.5))


def softened(details: Floats) -> Floats:
    """A query has more than the signs of its details. Only the loudest are held back."""
    return np.asarray(np.tanh(details / (SOFTNESS * details.std() + np.float32(1e-9))))


def unpacked(signs: Bytes) -> Floats:
    return np.unpackbits(signs, axis=1, bitorder="little").astype(np.float32)


def folded(details: Floats, tuning_semitones: float) -> Floats:
    """Frames × 60: how each pitch class departs from the 2 s around it, in each register."""
    semitones = 12 * np.log2(DETAIL_HZ / LOWEST_HZ)[:, None]
    offsets = (semitones - tuning_semitones - np.arange(CLASSES) + 6) % CLASSES - 6
    classes = np.maximum(0, 1 - np.abs(offsets)) - 1 / CLASSES
    fold = [classes * np.exp(-(((semitones - at) / sd) ** 2) / 2) for at, sd in REGISTER_SEMITONES]
    # Denormal weights would slow the product down.
    frames: Floats = details @ np.hstack(fold).round(6).astype(np.float32)
    frames -= moving_mean(frames, CENTRING_FRAMES)
    frames[1:] += CARRY * frames[:-1]
    return frames


def agreement(query: Floats, track: Floats, guide: Ints) -> float:
    """How much better the query's frames fit along the guide than they do in the wrong places.

    The unit is the deviation of that fit over all shifts. So a loop counts once, however often
    it is played, and a beat that both share counts for nothing.
    """
    path, gains = follow_band(query, track, guide, REACH_FRAMES, SLIP_COST)
    misplaced = [query[::-1].copy(), *(np.roll(query, int(s * len(query)), axis=0) for s in SHIFTS)]
    chance = [follow_band(m, track, guide, REACH_FRAMES, SLIP_COST)[1].sum() for m in misplaced]
    variance = _variance_over_shifts(query, track.take(path, axis=0, mode="clip"))
    return float((gains.sum() - np.mean(chance)) / np.sqrt(variance + VARIANCE_FLOOR))


def _variance_over_shifts(a: Floats, b: Floats) -> float:
    """Of the circular cross-correlation, away from its peak, and centred as `follow_band` does."""
    size = max(-(-len(a) // FFT_STEP) * FFT_STEP, FFT_STEP)
    # With any norm but the default, numpy keeps a float32 transform in single precision.
    spectra = (np.fft.rfft(frames, size, axis=0, norm="ortho") for frames in (a, b))
    sums = size * np.fft.irfft(np.vecdot(*spectra), size).astype(np.float32)
    sums -= moving_mean(sums, 2 * REACH_FRAMES + 1)
    return float(np.square(sums[REACH_FRAMES + 1 : -REACH_FRAMES]).mean())


@cache
def shipped_filter() -> Floats:
    """It is the same in every key, so its file has only the rows of class 0."""
    rows = np.array(json.loads(FILTER_FILE.read_text()), np.float32)
    matrix = np.empty((LOWERED.shape[1], LOWERED.shape[1]), np.float32)
    for lowered in LOWERED:
        matrix[np.ix_(lowered[::CLASSES], lowered)] = rows
    return matrix
