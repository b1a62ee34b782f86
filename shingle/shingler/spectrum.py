"""One spectrum every 100 ms, from blocks of samples, pooled into log-spaced bands."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.arrays import Doubles, Flags, Floats
from shingle.settings import Settings
from shingle.shingler.banded import Banded
from shingle.units import BANDS, BANDS_PER_OCTAVE, FRAME_RATE_HZ, LOWEST_HZ

BAND_HZ: Doubles = LOWEST_HZ * 2 ** (np.arange(BANDS) / BANDS_PER_OCTAVE)
SILENT_RMS = 2e-6  # −114 dB: so low that a very quiet recording still counts as sound


@dataclass(frozen=True)
class Spectra:
    """Consecutive frames. Silent ones keep their place, so times stay true, and hold zeros."""

    middles: Floats  # frames × samples: the middle eighth of each window, 23 ms
    bands: Floats  # frames × BANDS magnitudes
    sounding: Flags


def spectra(blocks: Iterable[Floats], settings: Settings, *, phases: int = 1) -> Iterator[Spectra]:
    """The same frames, however the samples are cut into blocks. `phases` divides the hop."""
    size, hop = settings.window_samples, settings.rate_hz / FRAME_RATE_HZ / phases
    margin = np.zeros(size // 2, np.float32)
    pending, dropped, frame = margin, 0, 0
    for block in chain(blocks, [margin]):
        pending = np.concatenate([pending, block])
        stop = int((dropped + len(pending) - size) // hop) + 1
        if stop > frame:
            starts = (np.arange(frame, stop) * hop).astype(np.int64) - dropped
            windows = sliding_window_view(pending, size)[starts]
            yield _transform(windows, settings)
            pending, dropped, frame = pending[starts[-1] :], dropped + starts[-1], stop


def _transform(windows: Floats, settings: Settings) -> Spectra:
    size = settings.window_samples
    sounding = np.vecdot(windows, windows) > size * SILENT_RMS**2
    windows[~sounding] = 0
    middles = windows[:, size * 7 // 16 : size * 9 // 16].copy()
    windows *= _hann(size)
    # With any norm but the default, numpy keeps a float32 transform in single precision.
    bins = np.abs(np.fft.rfft(windows, settings.fft_samples, norm="ortho"))
    bands = band_filters(settings.rate_hz / settings.fft_samples).apply(bins)
    return Spectra(middles, bands, sounding)


@cache
def _hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)


@cache
def band_filters(bin_hz: float) -> Banded:
    widths_hz = np.maximum(np.gradient(BAND_HZ), bin_hz)
    bins_hz = np.arange(0, BAND_HZ[-1] + widths_hz[-1], bin_hz)
    return Banded(triangles(bins_hz[:, None], BAND_HZ, widths_hz))


def triangles(points: Doubles, centres: Doubles, half_widths: Doubles | float) -> Floats:
    """Points × centres: triangular weights that average the points (a column) near each centre."""
    weights = np.maximum(0, 1 - np.abs(points - centres) / half_widths)
    return np.asarray(weights / weights.sum(axis=0), np.float32)
