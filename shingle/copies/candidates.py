"""From a query's LFCC shingles to places in tracks that are worth aligning.

Tempo and pitch are searched on the query's side, so the index stays small: the query is hashed
once for each *warp*, a guess at how it was altered.
"""

from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints
from shingle.background import Gate
from shingle.copies import features
from shingle.copies.indexing import sounding_centres
from shingle.settings import Settings
from shingle.shingles import shingles, unit
from shingle_index.search import Request, Search

TEMPO_STEP = 1.09
TEMPOS = tuple(TEMPO_STEP**power for power in range(-3, 4))  # their reach is 0.74 to 1.35
PITCHES = tuple(half / 2 for half in range(-10, 11))
FREE_SEMITONES = 3  # beyond this, pitch is tried only where resampling would put it
WARPED_STEP_FRAMES = 3  # no divisor of the index's step, so that some shingles are in phase
PLAIN_HITS = 128  # kept for each query shingle
WARPED_HITS = 24
OFFSET_BIN_FRAMES = 6


@dataclass(frozen=True)
class Candidates:
    """Parallel arrays: a query shingle, under a warp, that is within `x_thresh` of a track's."""

    track: Ints
    track_frame: Ints
    query_frame: Ints
    tempo: Doubles
    pitch: Doubles
    distance: Doubles

    def __len__(self) -> int:
        return len(self.track)

    def __getitem__(self, chosen: Ints | Flags) -> "Candidates":
        return Candidates(*(column[chosen] for column in vars(self).values()))

    @property
    def warp(self) -> Ints:
        """A small number for each distinct warp."""
        tempo_steps = np.rint(np.log(self.tempo) / np.log(TEMPO_STEP)) + len(TEMPOS) // 2
        return np.asarray(tempo_steps * len(PITCHES) + 2 * (self.pitch - PITCHES[0]), np.int64)


@dataclass(frozen=True)
class Finder:
    """Looks a window of a query up in the index."""

    search: Search
    settings: Settings
    gate: Gate
    exact: bool

    def plain(self, bands: Floats, relief: Floats, core: range) -> Candidates:
        """Unwarped, the likeliest case and a cheap one: every phase, and many probes."""
        cepstra = np.hstack(self._views(bands, relief, (0,)))
        return self.as_they_are(cepstra, sounding_centres(bands, core, 1))

    def as_they_are(self, frames: Floats, centres: Ints) -> Candidates:
        """The candidates of frames × views × coefficients, in whichever space the index has."""
        reading = _Reading(frames, centres, 1.0, np.zeros(frames.shape[1]))
        return self._search([reading], self.settings.plain_probes, PLAIN_HITS)

    def warped(self, bands: Floats, relief: Floats, core: range, wanted: Flags) -> Candidates:
        """Every other warp, for the shingles centred on `wanted` frames. The views take turns."""
        centres = sounding_centres(bands, core, WARPED_STEP_FRAMES)
        centres = centres[wanted[centres]]
        views = self._views(bands, relief, PITCHES)
        pitches = np.array(PITCHES)
        readings = []
        for tempo in TEMPOS:
            resampled = np.abs(pitches - 12 * log2(tempo)) <= 6 * log2(TEMPO_STEP) + 0.25
            tried = resampled | (np.abs(pitches) <= FREE_SEMITONES)
            tried &= (pitches != 0) | (tempo != 1)
            readings += [
                _Reading(view[:, tried], centres[turn :: len(views)], tempo, pitches[tried])
                for turn, view in enumerate(views)
            ]
        return self._search(readings, self.settings.warped_probes, WARPED_HITS)

    def _views(self, bands: Floats, relief: Floats, pitches: tuple[float, ...]) -> list[Floats]:
        """The query's LFCC frames as they are, and with its lulls brought forward."""
        if not self.settings.levelled:
            spectra = features.cepstral_input(bands, relief, self.settings)
            return [features.lfcc(spectra, self.settings, pitches)]
        views = []
        for spectra in (relief, relief * features.lulls(bands)):
            cepstra = features.lfcc(spectra, self.settings, pitches).swapaxes(0, 1)
            centred = cepstra - cepstra.mean(axis=1, keepdims=True)
            views.append(features.whitened(centred, ridge=0.7, power=0.5).swapaxes(0, 1))
        return views

    def _search(self, readings: list["_Reading"], probes: float, nearest: int) -> Candidates:
        terms = self.settings.temporal_terms
        parts = [unit(shingles(r.frames, r.centres, tempo=r.tempo, terms=terms)) for r in readings]
        hits = self.search(
            np.concatenate([part.reshape(-1, part.shape[2]) for part in parts]),
            Request(self.gate.x_thresh, nearest, None if self.exact else probes),
        )
        labels = [np.broadcast_arrays(r.centres[:, None], r.tempo, r.pitches) for r in readings]
        centres, tempos, pitches = (
            np.concatenate(column, axis=None)[hits.vector] for column in zip(*labels, strict=True)
        )
        return Candidates(hits.track, hits.position, centres, tempos, pitches, hits.distance)


class _Reading(NamedTuple):
    """The shingles at some centres, read at one tempo and several pitches."""

    frames: Floats  # frames × pitches × coefficients
    centres: Ints
    tempo: float
    pitches: Doubles


def count_shingles(candidates: Candidates) -> dict[int, int]:
    """Casey's C(Q, A): how many of each track's shingles were hit, under its best warp."""
    places = np.sort(candidates.track << 32 | candidates.warp << 24 | candidates.track_frame)
    places = places[np.diff(places, prepend=-1) > 0]
    pairs, counts = np.unique(places >> 24, return_counts=True)
    order = np.argsort(counts)
    return dict(zip((pairs[order] >> 8).tolist(), counts[order].tolist(), strict=True))


def most_voted(candidates: Candidates, *, x_thresh: float, limit: int) -> Candidates:
    """Count candidates by track, warp and offset, and keep the nearest of each leading count."""
    offsets = candidates.track_frame - candidates.tempo * candidates.query_frame
    bins = (offsets // OFFSET_BIN_FRAMES).astype(np.int64) % (1 << 24)
    cells = candidates.track << 32 | candidates.warp << 24 | bins
    order = np.lexsort([candidates.distance, cells])
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    # A candidate that barely passes counts for less than a near one.
    votes = np.add.reduceat(x_thresh + 0.05 - candidates.distance[order], firsts)
    return candidates[order[firsts[np.argsort(-votes, kind="stable")[:limit]]]]
