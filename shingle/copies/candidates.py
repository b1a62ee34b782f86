"""From a query's LFCC shingles to places in tracks that are worth aligning.

Tempo and pitch are searched on the query's side, so the index stays small: the query is hashed
once for each *warp*, a guess at how it was altered.
"""

from dataclasses import dataclass
from math import log2

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints
from shingle.background import Gate
from shingle.copies import features
from shingle.copies.indexing import sounding_centres
from shingle.settings import Settings
from shingle.shingles import shingles, unit
from shingle_index.search import Index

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

    index: Index
    settings: Settings
    gate: Gate
    exact: bool

    def plain(self, bands: Floats, relief: Floats, core: range) -> Candidates:
        """Unwarped, the likeliest case and a cheap one: every phase, and many probes."""
        spectra = features.cepstral_input(bands, relief, self.settings)
        views = [spectra, spectra * features.lulls(bands)] if self.settings.levelled else [spectra]
        cepstra = np.hstack([self._cepstra(view, (0,)) for view in views])
        return self.as_they_are(cepstra, sounding_centres(bands, core, 1))

    def as_they_are(self, frames: Floats, centres: Ints) -> Candidates:
        """The candidates of frames × views × coefficients, in whichever space the index has."""
        warps = [(1.0, frames, np.zeros(frames.shape[1]))]
        return self._search(warps, centres, self.settings.plain_probes, PLAIN_HITS)

    def warped(self, bands: Floats, relief: Floats, core: range, wanted: Flags) -> Candidates:
        """Every other warp, for the shingles centred on `wanted` frames."""
        cepstra = self._cepstra(features.cepstral_input(bands, relief, self.settings), PITCHES)
        centres = sounding_centres(bands, core, WARPED_STEP_FRAMES)
        pitches = np.array(PITCHES)
        warps = []
        for tempo in TEMPOS:
            resampled = np.abs(pitches - 12 * log2(tempo)) <= 6 * log2(TEMPO_STEP) + 0.25
            tried = (resampled | (np.abs(pitches) <= FREE_SEMITONES)) & (
                (pitches != 0) | (tempo != 1)
            )
            warps.append((tempo, cepstra[:, tried], pitches[tried]))
        return self._search(
            warps, centres[wanted[centres]], self.settings.warped_probes, WARPED_HITS
        )

    def _cepstra(self, spectra: Floats, pitches: tuple[float, ...]) -> Floats:
        cepstra = features.lfcc(spectra, self.settings, pitches).swapaxes(0, 1)
        if self.settings.levelled:
            cepstra = cepstra - cepstra.mean(axis=1, keepdims=True)
            cepstra = features.whitened(cepstra, ridge=0.7, power=0.5)
        return cepstra.swapaxes(0, 1)

    def _search(
        self, warps: list[tuple[float, Floats, Doubles]], centres: Ints, probes: float, nearest: int
    ) -> Candidates:
        """Each of `warps` holds a tempo, frames × variants × coefficients, and their pitches."""
        terms = self.settings.temporal_terms
        vectors = np.hstack([shingles(f, centres, tempo=t, terms=terms) for t, f, _ in warps])
        tempos = np.concatenate([np.full(len(pitches), tempo) for tempo, _, pitches in warps])
        pitches = np.concatenate([pitches for _, _, pitches in warps])
        hits = self.index.search(
            unit(vectors.reshape(-1, vectors.shape[2])),
            max_distance=self.gate.x_thresh,
            nearest=nearest,
            probes=None if self.exact else probes,
        )
        centre, warp = np.divmod(hits.vector, len(tempos))
        return Candidates(
            hits.track, hits.position, centres[centre], tempos[warp], pitches[warp], hits.distance
        )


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
