"""From a query's LFCC shingles to places in tracks that are worth aligning.

Tempo and pitch are searched on the query's side, so the index stays small: the query is hashed
once for each *warp*, a guess at how it was altered.
"""

from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints
from shingle.background.model import Gate
from shingle.retrieval.sweeps import Sweep
from shingle.settings import Settings
from shingle.shingler.lfcc import cepstra_of, cepstral_input, lulls, whitened
from shingle.shingler.shingles import shingles, unit
from shingle.units import SHINGLE_FRAMES
from shingle_index.search import Lookup, Request

TEMPO_STEP = 1.09
TEMPOS: Doubles = np.power(TEMPO_STEP, np.arange(-3, 4))  # their reach is 0.74 to 1.35
PITCHES = tuple(half / 2 for half in range(-10, 11))
FREE_SEMITONES = 3  # beyond this, pitch is tried only where resampling would put it
UNWARPED = len(TEMPOS) * len(PITCHES) // 2  # warps are numbered by tempo, and then by pitch
OFFSET_BIN_FRAMES = 6


@dataclass(frozen=True)
class Candidates:
    """Parallel arrays: a query shingle, under a warp, that is within `x_thresh` of a track's."""

    track: Ints
    track_frame: Ints
    query_frame: Ints
    warp: Ints
    distance: Doubles

    def __len__(self) -> int:
        return len(self.track)

    def __getitem__(self, chosen: Ints | Flags) -> "Candidates":
        return Candidates(*(column[chosen] for column in vars(self).values()))

    @property
    def tempo(self) -> Doubles:
        return TEMPOS[self.warp // len(PITCHES)]

    @property
    def pitch_number(self) -> Ints:
        return self.warp % len(PITCHES)

    def cells(self, bin_frames: int) -> Ints:
        """Equal for candidates that share a track, a warp and about an offset."""
        offsets = self.track_frame - self.tempo * self.query_frame
        bins = (offsets // bin_frames).astype(np.int64) % (1 << 24)
        return self.track << 32 | self.warp << 24 | bins


class _Reading(NamedTuple):
    """The shingles at some centres, read at one tempo and several pitches."""

    frames: Floats  # frames × warps × coefficients
    centres: Ints
    warps: Ints


@dataclass(frozen=True)
class Finder:
    """Looks a window of a query up in the index."""

    search: Lookup
    settings: Settings
    gate: Gate
    exact: bool

    def find(self, bands: Floats, relief: Floats, centres: Ints, sweep: Sweep) -> Candidates:
        spectra = [cepstral_input(bands, relief, self.settings)]
        if sweep.lulls and self.settings.levelled:
            spectra.append(relief * lulls(bands))
        views = [self._cepstra(view, PITCHES if sweep.warped else (0,), sweep) for view in spectra]
        if not sweep.warped:
            return self.as_they_are(np.hstack(views), centres, sweep)
        readings = [  # the views take turns
            _Reading(view[:, warps % len(PITCHES)], centres[turn :: len(views)], warps)
            for warps in _WARPS_BY_TEMPO
            for turn, view in enumerate(views)
        ]
        return self._search(readings, sweep, self.settings.warped_probes)

    def as_they_are(self, frames: Floats, centres: Ints, sweep: Sweep) -> Candidates:
        """The candidates of frames × views × coefficients, in whichever space the index has."""
        reading = _Reading(frames, centres, np.full(frames.shape[1], UNWARPED))
        return self._search([reading], sweep, self.settings.plain_probes)

    def _cepstra(self, spectra: Floats, pitches: tuple[float, ...], sweep: Sweep) -> Floats:
        cepstra = cepstra_of(spectra, self.settings, pitches)
        if not (self.settings.levelled and sweep.whitened):
            return cepstra
        centred = (cepstra - cepstra.mean(axis=0)).swapaxes(0, 1)
        return whitened(centred).swapaxes(0, 1)

    def _search(self, readings: list[_Reading], sweep: Sweep, probes: float) -> Candidates:
        terms = self.settings.temporal_terms
        parts = [
            shingles(frames, centres, tempo=TEMPOS[warps[0] // len(PITCHES)], terms=terms)
            for frames, centres, warps in readings
        ]
        hits = self.search(
            unit(np.concatenate([part.reshape(-1, part.shape[2]) for part in parts])),
            Request(
                self.gate.x_thresh,
                sweep.hits,
                None if self.exact else sweep.probe_share * probes,
                tables=sweep.tables,
            ),
        )
        centres = np.concatenate([r.centres.repeat(len(r.warps)) for r in readings])[hits.vector]
        warps = np.concatenate([np.tile(r.warps, len(r.centres)) for r in readings])[hits.vector]
        return Candidates(hits.track, hits.position, centres, warps, hits.distance)


def _warps(tempo_number: int) -> Ints:
    """Those that are tried at one tempo."""
    pitches = np.array(PITCHES)
    resampled = np.abs(pitches - 12 * log2(TEMPOS[tempo_number])) <= 6 * log2(TEMPO_STEP) + 0.25
    warps = tempo_number * len(PITCHES) + np.arange(len(PITCHES))
    return warps.compress((resampled | (np.abs(pitches) <= FREE_SEMITONES)) & (warps != UNWARPED))


_WARPS_BY_TEMPO = [_warps(number) for number in range(len(TEMPOS))]


def count_shingles(*found: Candidates) -> dict[int, int]:
    """Casey's C(Q, A): how many of each track's shingles were hit, under its best warp."""
    if not any(found):
        return {}
    places = np.sort(np.concatenate([c.track << 32 | c.warp << 24 | c.track_frame for c in found]))
    pairs = places[_firsts(places)] >> 24
    starts = _firsts(pairs)
    counts, tracks = np.diff(starts, append=len(pairs)), pairs[starts] >> 8
    starts = _firsts(tracks)
    most = np.maximum.reduceat(counts, starts)
    return dict(zip(tracks[starts].tolist(), most.tolist(), strict=True))


def most_voted(candidates: Candidates, *, x_thresh: float, limit: int) -> Candidates:
    """Count candidates by track, warp and offset, and keep the nearest of each leading count."""
    cells = candidates.cells(OFFSET_BIN_FRAMES)
    order = np.argsort(cells)
    firsts, distances = _firsts(cells[order]), candidates.distance[order]
    # A candidate that barely passes counts for less than a near one.
    votes = np.add.reduceat(x_thresh + 0.05 - distances, firsts)
    nearest = np.minimum.reduceat((distances * 1e6).astype(np.int64) << 32 | order, firsts)
    if len(votes) > limit:
        nearest = nearest[np.argpartition(-votes, limit)[:limit]]
    return candidates[nearest & 0xFFFFFFFF]


def distinct(candidates: Candidates) -> Candidates:
    """Without those that would be aligned just as an earlier one is."""
    cells, parts = candidates.cells(2), candidates.query_frame // SHINGLE_FRAMES
    order = np.lexsort([cells, parts])
    is_first = (np.diff(cells[order], prepend=-1) | np.diff(parts[order], prepend=-1)) != 0
    return candidates[np.sort(order[is_first])]


def _firsts(ordered: Ints) -> Ints:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[len(ordered)], ordered[1:] - ordered[:-1]]))
