"""How a track sounds: one full-covariance Gaussian over its MFCCs, compared by symmetric KL.

This is the measure that Pohle et al. rerank. It takes one 23 ms window a hop from audio at
11,025 Hz. Coefficient 0 is left out, so the level of a recording does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from shingle.arrays import Doubles, Floats

SAMPLE_RATE = 11_025
WINDOW_SAMPLES = 256
MEL_BANDS = 36
COEFFICIENTS = 25
# Bands 80 dB below a window's strongest hold only what the codec left there.
POWER_FLOOR = 1e-8
# Added to every variance, so that a steady tone or a very short track has a finite distance.
VARIANCE_FLOOR_DB2 = 0.5

_UPPER = np.triu_indices(COEFFICIENTS)


@cache
def _transforms() -> tuple[Floats, Floats, Floats]:
    """The window, and matrices from the power in DFT bins to mel bands, and from dB to MFCCs."""
    hann = np.hanning(WINDOW_SAMPLES + 1)[:-1]
    edges_hz = 700 * ((1 + SAMPLE_RATE / 2 / 700) ** np.linspace(0, 1, MEL_BANDS + 2) - 1)
    bins_hz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    mel = np.column_stack(
        [np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(MEL_BANDS)]
    )
    angles = np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(1, COEFFICIENTS + 1)) / MEL_BANDS
    cosines = np.sqrt(2 / MEL_BANDS) * np.cos(np.pi * angles)
    return hann.astype(np.float32), mel.astype(np.float32), cosines.astype(np.float32)


def mfccs(windows: Floats) -> Floats:
    """Coefficients 1 to 25, in dB, of (frames x 256) sample windows."""
    hann, mel, cosines = _transforms()
    power = np.square(np.abs(np.fft.rfft(windows * hann, norm="ortho"))) @ mel
    floor = POWER_FLOOR * power.max(axis=1, keepdims=True) + 1e-30
    coefficients: Floats = 10 * np.log10(np.maximum(power, floor)) @ cosines
    return coefficients


@dataclass(frozen=True, eq=False)
class Timbre:
    """The moments of a track's MFCCs. Those of its blocks add up with `+`, from `Timbre()`."""

    frames: int = 0
    mean: Doubles = field(default_factory=lambda: np.zeros(COEFFICIENTS))
    covariance: Doubles = field(default_factory=lambda: np.zeros((COEFFICIENTS, COEFFICIENTS)))

    @classmethod
    def from_windows(cls, windows: Floats) -> "Timbre":
        if not len(windows):
            return cls()
        coefficients = mfccs(windows).astype(np.float64)
        mean = coefficients.mean(axis=0)
        centred = coefficients - mean
        return cls(len(windows), mean, centred.T @ centred / len(windows))

    def __add__(self, other: "Timbre") -> "Timbre":
        frames = self.frames + other.frames
        share = other.frames / max(frames, 1)
        step = other.mean - self.mean
        within = (1 - share) * self.covariance + share * other.covariance
        between = share * (1 - share) * np.outer(step, step)
        return Timbre(frames, self.mean + share * step, within + between)

    def to_bytes(self) -> bytes:
        values = np.concatenate([[self.frames], self.mean, self.covariance[_UPPER]])
        return values.astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Timbre":
        values = np.frombuffer(stored, "<f4").astype(np.float64)
        covariance = np.empty((COEFFICIENTS, COEFFICIENTS))
        covariance[_UPPER] = covariance.T[_UPPER] = values[1 + COEFFICIENTS :]
        return cls(int(values[0]), values[1 : 1 + COEFFICIENTS], covariance)


def timbre_distances(rows: Sequence[Timbre], columns: Sequence[Timbre]) -> Doubles:
    """KL(a, b) + KL(b, a) for every a of `rows` and b of `columns`."""
    row_moments, row_weights = _divergence_terms(rows)
    column_moments, column_weights = _divergence_terms(columns)
    both_ways = row_moments @ column_weights.T + row_weights @ column_moments.T
    distances: Doubles = np.maximum(both_ways / 2 - COEFFICIENTS, 0)
    return distances


def _divergence_terms(timbres: Sequence[Timbre]) -> tuple[Doubles, Doubles]:
    """Two vectors a track, so that all pairs take one matrix product.

    a's moments times b's weights is the mean, under a, of the squared Mahalanobis distance from b.
    The determinants of the two directions cancel.
    """
    size = COEFFICIENTS
    means = np.reshape([timbre.mean for timbre in timbres], (-1, size))
    covariances = np.reshape([timbre.covariance for timbre in timbres], (-1, size, size))
    covariances = covariances + VARIANCE_FLOOR_DB2 * np.eye(size)
    precisions = np.linalg.inv(covariances)
    squares = covariances + means[:, :, None] * means[:, None, :]
    pulls = np.einsum("tij,tj->ti", precisions, means)
    moments = np.column_stack([squares.reshape(-1, size**2), means, np.ones(len(means))])
    weights = np.column_stack([precisions.reshape(-1, size**2), -2 * pulls, (pulls * means).sum(1)])
    return moments, weights
