"""Work on a stream of frames a window at a time, so that memory does not follow its length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shingle.arrays import Floats


@dataclass(frozen=True)
class Window:
    """Frames from `offset` on. The cores of successive windows tile the stream."""

    offset: int
    frames: Floats
    core: range  # indexes into `frames`; the rest is context


class Windower:
    """Gathers blocks of frames into windows, whose cores have context on both sides."""

    def __init__(self, before: int, core: int, after: int) -> None:
        self._before, self._core, self._after = before, core, after
        self._blocks: list[Floats] = []
        self._offset = self._start = 0

    def push(self, block: Floats) -> Iterator[Window]:
        self._blocks.append(block)
        while sum(map(len, self._blocks)) > self._start + self._core + self._after:
            frames, stop = np.concatenate(self._blocks), self._start + self._core
            yield Window(self._offset, frames[: stop + self._after], range(self._start, stop))
            dropped = max(stop - self._before, 0)
            self._blocks, self._start = [frames[dropped:]], stop - dropped
            self._offset += dropped

    def finish(self) -> Iterator[Window]:
        """The last window, whose core takes all that is left."""
        if self._blocks:
            frames = np.concatenate(self._blocks)
            yield Window(self._offset, frames, range(self._start, len(frames)))


def moving_mean(frames: Floats, length: int) -> Floats:
    """Over an odd number of frames, or those of them that exist."""
    sums = np.zeros((len(frames) + 1, *frames.shape[1:]))
    np.cumsum(frames, axis=0, dtype=np.float64, out=sums[1:])
    centres = np.arange(len(frames))
    starts = np.maximum(centres - length // 2, 0)
    stops = np.minimum(centres + length // 2 + 1, len(frames))
    return np.asarray(((sums[stops] - sums[starts]).T / (stops - starts)).T, np.float32)
