"""A track whose audio is gone, heard through its stored signs.

Signs are the fine structure of the spectrum. Undoing the steps that led to them gives bands that
have that structure and nothing else: no level, no colour, and nothing between the 100 ms frames.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from shingle.arrays import Floats, Words
from shingle.settings import Settings
from shingle.shingler.details import PREDICTION, detail_basis
from shingle.shingler.readings import Hearing, Hiding
from shingle.shingler.windows import Window, Windower
from shingle.units import BANDS, FRAME_RATE_HZ, PHASES

ECHO_FRAMES = 6  # after so many, what the prediction took from a frame no longer counts
RIDGE = 0.05  # of the basis's mean power; what it all but removes is not brought back
DEPTH = 0.5  # the deviation of the log magnitudes, about as in music


class Recollection(Hearing):
    """One window of a stored track. Its frames are those of `stored_windows`."""

    def __init__(self, window: Window, settings: Settings) -> None:
        super().__init__(window, settings)
        self.offset, self.core = window.offset, window.core
        self._readings[Hiding()] = _bands(window.frames)


def stored_windows(signs: Words, frames: tuple[int, int, int]) -> Iterator[Window]:
    """Of signs as ±1, and 0 in silence, with so many frames before the core, in it and after it."""
    windower = Windower(*frames)
    for block in np.array_split(signs, 1 + len(signs) // (60 * FRAME_RATE_HZ)):
        bits = np.unpackbits(block.view(np.uint8), axis=1, bitorder="little").astype(np.float32)
        yield from windower.push((2 * bits - 1) * block.any(axis=1, keepdims=True))
    yield from windower.finish()


def _bands(signs: Floats) -> Floats:
    """Frames × PHASES × BANDS."""
    fine = signs.copy()
    for lag in range(1, ECHO_FRAMES):
        fine[lag:] += np.float32(PREDICTION**lag) * signs[:-lag]
    relief = fine @ _spreading()
    shares = np.arange(PHASES, dtype=np.float32)[:, None] / PHASES
    following = np.concatenate([relief[1:], relief[-1:]])
    ticks = relief[:, None] * (1 - shares) + following[:, None] * shares
    return np.asarray(np.exp(ticks) * signs[:, None].any(axis=2, keepdims=True), np.float32)


@cache
def _spreading() -> Floats:
    """From detail bands back to bands: the regularised inverse of their basis."""
    basis = detail_basis().apply(np.eye(BANDS, dtype=np.float32))
    gram = basis.T @ basis
    inverse = np.linalg.solve(gram + RIDGE * gram.diagonal().mean() * np.eye(len(gram)), basis.T)
    return np.asarray(DEPTH * inverse / np.linalg.norm(inverse, axis=0).mean(), np.float32)
