"""Shingles: 30 successive frames as one vector (Casey, Rhodes and Slaney, 2008).

The shingle centred on frame c holds frames c − 15 to c + 14. Shingles are never stored.
"""

from functools import cache
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.arrays import Floats, Ints
from shingle.units import SHINGLE_FRAMES

STILL_NORM = 0.05  # a course that changes less is a held sound's flicker, and is not scaled up


def shingles(
    frames: Floats, centres: Ints, *, tempo: float = 1, terms: int = 0, standardised: bool = False
) -> Floats:
    """Centres × variants × dimensions, from frames × variants × coefficients; not yet unit norm.

    `tempo` above 1 reads the frames as a sped-up copy. With `terms`, each coefficient's course
    is reduced to DCT terms 1 to `terms`, which drops its mean and its quickest changes.
    If `standardised`, every course has mean 0 and norm 1, as the chi-squared model assumes.
    Past either end stands the mean frame.
    """
    weights = _time_weights(tempo, terms)
    reach = weights.shape[1] // 2
    count, variants, coefficients = frames.shape
    flat = frames.reshape(count, -1)
    margin = np.broadcast_to(flat.mean(axis=0), (reach, flat.shape[1]))
    spans = sliding_window_view(
        np.concatenate([margin, flat, margin]), (2 * reach + 1, flat.shape[1])
    )
    courses: Floats = (weights @ spans[centres, 0]).reshape(
        -1, len(weights), variants, coefficients
    )
    if standardised:
        courses -= 0 if terms else courses.mean(axis=1, keepdims=True)
        courses /= np.maximum(np.linalg.norm(courses, axis=1, keepdims=True), STILL_NORM)
    return courses.swapaxes(1, 2).reshape(-1, variants, len(weights) * coefficients)


def norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))


def unit(vectors: Floats, *, floor: float = 1e-9) -> Floats:
    """At unit norm along the last axis. Vectors shorter than `floor` stay shorter than 1."""
    return np.asarray(vectors / np.maximum(norms(vectors), np.float32(floor))[..., None])


@cache
def _time_weights(tempo: float, terms: int) -> Floats:
    """From the frames around a centre to the shingle's frames, or to their DCT terms."""
    times = (np.arange(SHINGLE_FRAMES) - SHINGLE_FRAMES // 2) / tempo
    reach = ceil(-times[0])
    weights = np.maximum(0, 1 - np.abs(times[:, None] - np.arange(-reach, reach + 1)))
    if terms:
        angles = np.outer(np.arange(1, terms + 1), np.arange(SHINGLE_FRAMES) + 0.5)
        weights = np.sqrt(2 / SHINGLE_FRAMES) * np.cos(np.pi / SHINGLE_FRAMES * angles) @ weights
    return np.asarray(weights, np.float32)
