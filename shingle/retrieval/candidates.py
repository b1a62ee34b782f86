"""From a query's shingles to places in tracks that are worth aligning, and their counts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shingle.arrays import Doubles, Flags, Floats, Ints
from shingle.background.model import Gate
from shingle.retrieval.sweeps import PITCHES, TEMPOS, Sweep
from shingle.settings import Settings
from shingle.shingler.lfcc import cepstra_of, cepstral_input, relief_of, whitened
from shingle.shingler.shingles import shingles, unit
from shingle.shingler.windows import run_starts
from shingle.units import SHINGLE_FRAMES
from shingle_index.search import Lookup, Request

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


@dataclass(frozen=True)
class Finder:
    """Looks a window of a query up in one space of the index."""

    search: Lookup
    settings: Settings
    gate: Gate
    exact: bool

    def find(self, bands: Floats, centres: Ints, sweep: Sweep) -> Candidates:
        """Of the LFCC shingles at some centres, under each of the sweep's warps."""
        pitches = tuple(PITCHES[n] for n in sorted({w % len(PITCHES) for w in sweep.warps}))
        spectra = cepstral_input(bands, relief_of(bands), self.settings)
        cepstra = cepstra_of(spectra, self.settings, pitches)
        if self.settings.levelled and sweep.whitened:
            cepstra = whitened((cepstra - cepstra.mean(axis=0)).swapaxes(0, 1)).swapaxes(0, 1)
        return self.look_up(cepstra, centres, sweep)

    def look_up(self, frames: Floats, centres: Ints, sweep: Sweep) -> Candidates:
        """Of frames × the sweep's pitches × coefficients."""
        tempos, pitches = np.divmod(sweep.warps, len(PITCHES))
        columns, terms = np.unique(pitches).searchsorted(pitches), self.settings.temporal_terms
        shingled = partial(shingles, terms=terms, standardised=self.settings.standardised)
        parts = [
            shingled(frames[:, columns[tempos == n]], centres, tempo=TEMPOS[n])
            for n in sorted(set(tempos.tolist()))
        ]
        vectors = unit(np.hstack(parts).reshape(len(centres) * len(tempos), parts[0].shape[2]))
        return self.near(vectors, centres, sweep)

    def near(self, vectors: Floats, centres: Ints, sweep: Sweep) -> Candidates:
        """Of unit shingles: for each centre, one under each of the sweep's warps."""
        warps = np.array(sweep.warps)
        usual = self.settings.warped_probes if len(warps) > 1 else self.settings.plain_probes
        probes = None if self.exact else sweep.probe_share * usual
        hits = self.search(vectors, Request(self.gate.x_thresh, sweep.hits, probes, sweep.tables))
        centre, warp = np.divmod(hits.vector, len(warps))
        return Candidates(hits.track, hits.position, centres[centre], warps[warp], hits.distance)


def count_shingles(*found: Candidates) -> dict[int, int]:
    """Casey's C(Q, A): how many of each track's shingles were hit, under its best warp."""
    if not any(found):
        return {}
    places = np.sort(np.concatenate([c.track << 32 | c.warp << 24 | c.track_frame for c in found]))
    pairs = places[run_starts(places)] >> 24
    starts = run_starts(pairs)
    counts, tracks = np.diff(starts, append=len(pairs)), pairs[starts] >> 8
    starts = run_starts(tracks)
    most = np.maximum.reduceat(counts, starts)
    return dict(zip(tracks[starts].tolist(), most.tolist(), strict=True))


def most_voted(
    candidates: Candidates, *, x_thresh: float, limit: int, min_votes: float = 0
) -> Candidates:
    """Count candidates by track, warp and offset, and keep the nearest of each leading count."""
    cells = candidates.cells(OFFSET_BIN_FRAMES)
    order = np.argsort(cells)
    firsts, distances = run_starts(cells[order]), candidates.distance[order]
    # A candidate that barely passes counts for less than a near one.
    votes = np.add.reduceat(x_thresh + 0.05 - distances, firsts)
    nearest = np.minimum.reduceat((distances * 1e6).astype(np.int64) << 32 | order, firsts)
    nearest, votes = nearest[votes >= min_votes], votes[votes >= min_votes]
    if len(votes) > limit:
        nearest = nearest[np.argpartition(-votes, limit)[:limit]]
    return candidates[nearest & 0xFFFFFFFF]


def distinct(candidates: Candidates) -> Candidates:
    """Without those that would be aligned just as an earlier one is."""
    cells, parts = candidates.cells(2), candidates.query_frame // SHINGLE_FRAMES
    order = np.lexsort([cells, parts])
    is_first = (np.diff(cells[order], prepend=-1) | np.diff(parts[order], prepend=-1)) != 0
    return candidates[np.sort(order[is_first])]
