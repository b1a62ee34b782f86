"""Turn down speech and noise, and leave the music that lies beneath them.

A small network gives each bin of a short spectrum a gain. The window has to be short: the 186 ms of
a frame would smear speech over its pauses. `python -m tools.train_mask` trains it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.arrays import Floats
from shingle.shingler.windows import moving_mean

WEIGHTS_FILE = Path(__file__).with_name("mask.npz")
RATE_HZ = 11_025  # at which it was trained
HOP_SAMPLES = 192
OVERLAP = 3  # windows that hold each sample
WINDOW_SAMPLES = OVERLAP * HOP_SAMPLES
BINS = WINDOW_SAMPLES // 2 + 1
TAPER: Floats = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
LOCAL = 6
DILATIONS = 1, 2, 4, 8, 16
FLOOR_HOPS = 384  # about 7 s, over which a bin's softer moments are found
FLOOR_QUANTILE = 0.15


def unmasked(samples: Floats) -> Floats:
    bins = short_spectra(samples)
    bins *= _gains(*network_inputs(np.abs(bins)))
    parts = np.fft.irfft(bins, WINDOW_SAMPLES, norm="ortho") * TAPER
    parts, hops = parts.reshape(len(bins), OVERLAP, HOP_SAMPLES), len(bins) - OVERLAP + 1
    summed = np.sum([parts[OVERLAP - 1 - lag :][:hops, lag] for lag in range(OVERLAP)], axis=0)
    return np.asarray(summed.ravel()[: len(samples)], np.float32)


def short_spectra(samples: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.complex64]]:
    padded = np.pad(samples, (WINDOW_SAMPLES - HOP_SAMPLES, WINDOW_SAMPLES))
    windows = sliding_window_view(padded, WINDOW_SAMPLES)[::HOP_SAMPLES] * TAPER
    return np.asarray(np.fft.rfft(windows, norm="ortho"), np.complex64)


def network_inputs(magnitudes: Floats) -> tuple[Floats, Floats]:
    """Logarithms that ignore the level: the spectrum, and `LOCAL` views of each bin's rise.

    Speech comes in bursts and music runs on, so a bin's softer moments show the music's level.
    """
    levels = np.log(magnitudes + np.float32(1e-4) * magnitudes.mean() + np.float32(1e-20))
    count, step = len(levels), FLOOR_HOPS // 4
    starts = np.clip(np.arange(0, count + step, step) - 2 * step, 0, max(count - FLOOR_HOPS, 0))
    by_bin = levels[::OVERLAP].T.copy()
    spans = np.sort([by_bin[:, at : at + FLOOR_HOPS // OVERLAP] for at in starts // OVERLAP])
    knots = spans[..., int(FLOOR_QUANTILE * spans.shape[2])]
    shares = np.linspace(0, 1, step, endpoint=False, dtype=np.float32)[:, None]
    floors = (knots[:-1, None] + shares * np.diff(knots, axis=0)[:, None]).reshape(-1, BINS)[:count]
    rises = levels - floors
    spectrum, lasting = levels - floors.mean(axis=1, keepdims=True), moving_mean(levels, 9)
    beside = np.roll(rises, 1, axis=0), np.roll(rises, -1, axis=0), lasting - floors
    peaks = (x - (np.roll(x, 2, axis=1) + np.roll(x, -2, axis=1)) / 2 for x in (levels, lasting))
    return spectrum, np.stack([rises, *beside, *peaks])


def _gains(spectrum: Floats, local: Floats) -> Floats:
    """Dilated convolutions over whole spectra, and then a small layer that all bins share."""
    weights = _weights()
    state = local[0] @ weights["rises"] + spectrum @ weights["spectrum"] + weights["entry_bias"]
    for layer, dilation in enumerate(DILATIONS):
        padded = np.pad(np.maximum(state, 0), [(dilation, dilation), (0, 0)])
        for tap, kernel in enumerate(weights["kernels"][layer]):
            state += padded[tap * dilation :][: len(state)] @ kernel
        state += weights["biases"][layer]
    logits = np.maximum(state, 0) @ weights["exit"] + weights["exit_bias"]
    flat = np.concatenate([logits[None], local]).reshape(LOCAL + 1, -1)
    hidden = np.maximum(weights["local"] @ flat + weights["local_bias"], 0)
    logits = (weights["rule"] @ flat + weights["local_exit"] @ hidden).reshape(logits.shape)
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))), np.float32)


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS_FILE) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}
