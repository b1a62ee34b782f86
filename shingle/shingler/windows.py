"""Work on a stream of frames a window at a time, so that memory does not follow its length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shingle.arrays import Flags, Floats, Ints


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
    count, reach = len(frames), length // 2
    runs = np.zeros((count + 2 * reach, *frames.shape[1:]), np.float32)
    runs[reach : reach + count] = frames
    # Sums of 2, 4, 8… frames, one for each bit of the length, take a seventh of a cumsum's time.
    sums, summed = runs[:count].copy(), 1
    for run in (2**bit for bit in range(1, length.bit_length())):
        runs = runs[: -run // 2] + runs[run // 2 :]
        if length & run:
            sums += runs[summed : summed + count]
            summed += run
    before = np.minimum(np.arange(count, dtype=np.float32), reach)
    return np.asarray((sums.T / (before + 1 + before[::-1])).T)


def runs(flags: Flags) -> list[list[int]]:
    """The start and stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    pairs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return pairs


def run_starts(ordered: Ints) -> Ints:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[len(ordered)], ordered[1:] - ordered[:-1]]))
