"""Find a short loop in a query, and fold it at its period, which cancels the music around it."""

from dataclasses import dataclass

import numpy as np

from shingle.arrays import Doubles, Floats, Ints
from shingle.shingler.details import DETAIL_BANDS, details_of
from shingle.shingler.lfcc import relief_of
from shingle.shingler.shingles import unit
from shingle.shingler.windows import moving_mean, runs
from shingle.units import BANDS, PHASES

PERIOD_TICKS: Doubles = np.arange(32, 128, 0.1)  # 0.8 to 3.2 s; a longer loop is found as it is
BLOCK_TICKS = 512  # a loop has to fill most of these 13 s
MULTIPLES = 3  # a loop agrees with itself after each period, and a band only after some
MIN_LIKENESS = 0.1


@dataclass(frozen=True)
class Loop:
    period_ticks: float
    ticks: range  # that it fills
    template: Floats  # the band magnitudes of one period, from the first of those ticks on

    def alone(self, frames: int) -> Floats:
        """Frames × PHASES × BANDS, and silent outside the loop."""
        bands = np.zeros((frames * PHASES, BANDS), np.float32)
        places = _places(np.arange(len(self.ticks)), self.period_ticks)
        bands[self.ticks.start : self.ticks.stop] = self.template[places]
        return bands.reshape(frames, PHASES, BANDS)


def clearest_loop(bands: Floats) -> Loop | None:
    """Of frames × PHASES × BANDS."""
    if len(bands) * PHASES < BLOCK_TICKS:
        return None
    frames = unit(details_of(relief_of(bands)).reshape(-1, DETAIL_BANDS))
    starts = range(0, len(frames) - BLOCK_TICKS + 1, BLOCK_TICKS // 4)
    likeness, period, start = max((*_period(frames[at : at + BLOCK_TICKS]), at) for at in starts)
    if likeness < MIN_LIKENESS:
        return None
    block = range(start, start + BLOCK_TICKS)
    places = _places(np.arange(len(frames)) - start, period)
    pattern = unit(_folded(frames, block, period))[places]
    fits = moving_mean(np.vecdot(frames, pattern), 8 * PHASES + 1)
    spans = runs(fits > np.median(fits[block.start : block.stop]) / 2)
    ticks = range(*max(spans, key=lambda span: span[1] - span[0], default=[0, 0]))
    if len(ticks) < MULTIPLES * period:
        return None
    levels = np.log(bands.reshape(-1, BANDS) + np.float32(1e-12))
    return Loop(period, ticks, np.exp(_folded(levels, ticks, period)))


def _period(frames: Floats) -> tuple[float, float]:
    """The likeness of the frames to themselves after every multiple of a period, and the period."""
    spectra = np.fft.rfft(frames.T.copy(), 2 * BLOCK_TICKS, norm="ortho")
    sums = np.fft.irfft(np.square(np.abs(spectra)).sum(axis=0))[:BLOCK_TICKS] * 2 * BLOCK_TICKS
    lags = np.arange(BLOCK_TICKS)
    multiples = PERIOD_TICKS[:, None] * np.arange(1, 13)
    likeness = np.interp(multiples, lags, sums / (BLOCK_TICKS - lags))
    overlaps = np.maximum(BLOCK_TICKS - multiples, 0)
    mean = np.vecdot(likeness, overlaps) / overlaps.sum(axis=1)
    # The more periods are folded, the more of the other music cancels.
    scores = (
        (mean + likeness[:, :MULTIPLES].min(axis=1)) / 2 * (PERIOD_TICKS[-1] / PERIOD_TICKS) ** 0.5
    )
    return float(scores.max()), float(PERIOD_TICKS[scores.argmax()])


def _folded(frames: Floats, ticks: range, period: float) -> Floats:
    """The mean over whole periods."""
    firsts = np.arange(ticks.start, ticks.stop - period - 1, period)
    rows = np.rint(firsts[:, None] + np.arange(int(period) + 1)).astype(np.int64)
    return np.asarray(frames[rows].mean(axis=0))


def _places(ticks: Ints, period: float) -> Ints:
    return np.asarray(np.minimum(np.rint(ticks % period), int(period)), np.int64)
