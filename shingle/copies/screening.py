"""A first, cheap look at candidates: do their signs agree with the track's?"""

from collections.abc import Callable

import numpy as np

from shingle.arrays import Doubles
from shingle.copies import kernels
from shingle.copies.candidates import PITCHES, Candidates
from shingle.copies.kernels import Words


class Screen:
    def __init__(self, load_signs: Callable[[int], Words]) -> None:
        self._load_signs = load_signs

    def __call__(self, query: Words, candidates: Candidates) -> Doubles:
        """`query` holds the signs at each of `PITCHES`."""
        order = np.argsort(candidates.track, kind="stable")
        candidates = candidates[order]
        views = (2 * (candidates.pitch - PITCHES[0])).astype(np.int64)
        tracks, starts = np.unique(candidates.track, return_index=True)
        scores = np.empty(len(candidates))
        for track, start, stop in zip(tracks.tolist(), starts, [*starts[1:], None], strict=True):
            own = slice(start, stop)
            frames = candidates.query_frame[own], candidates.track_frame[own]
            signs = self._load_signs(track)
            scores[order[own]] = kernels.screen(
                query, signs, views[own], *frames, candidates.tempo[own]
            )
        return scores
