"""Postings by track, though the index keeps them by key: an external sort through one file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from shingle_index.hashing import POSTING, Postings
from shingle_index.postings import join, scan
from shingle_index.store import Transaction

RUN_POSTINGS = 1 << 20  # sorted in memory at a time


class ByTrack:
    """`by_track[id]` holds that track's postings in the order of position, then of table."""

    def __init__(self, parts: Iterable[Postings], file: IO[bytes]) -> None:
        self._file = file
        # For each run: its tracks, and the offset in the file at which each starts and ends.
        self._runs: list[tuple[NDArray[np.uint32], NDArray[np.int64]]] = []
        run: list[Postings] = []
        for part in parts:
            run.append(part)
            if sum(map(len, run)) >= RUN_POSTINGS:
                self._write(join(run))
                run = []
        self._write(join(run))

    def __getitem__(self, track: int) -> Postings:
        stored = []
        for tracks, offsets in self._runs:
            row = tracks.searchsorted(np.uint32(track))
            if row < len(tracks) and tracks[row] == track:
                self._file.seek(offsets[row])
                stored.append(self._file.read(offsets[row + 1] - offsets[row]))
        postings = np.frombuffer(b"".join(stored), POSTING)
        return postings.take(np.lexsort([postings["key"], postings["position"]]))

    def _write(self, run: Postings) -> None:
        tracks, counts = np.unique(run["track"], return_counts=True)
        offsets = self._file.tell() + POSTING.itemsize * np.concatenate([[0], np.cumsum(counts)])
        self._runs.append((tracks, offsets))
        self._file.write(run.take(run["track"].argsort()).data)


@contextmanager
def by_track(transaction: Transaction, space: int) -> Iterator[ByTrack]:
    with TemporaryFile(prefix="shingle-") as file:
        yield ByTrack(scan(transaction, space), file)
