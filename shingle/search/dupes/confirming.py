"""Align two stored tracks with the matcher's aligner, and put the result before its judge.

One track's sign frames stand in for a query's detail frames.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from shingle.alignment.copies import kernels, scrutiny
from shingle.alignment.copies.kernels import Words
from shingle.alignment.copies.lines import MAX_LOSS, MIN_GAIN, Aligner, Grid, Line
from shingle.alignment.copies.stretches import Scrutiny, Stretch
from shingle.arrays import Flags, Floats
from shingle.results import Segment
from shingle.search.dupes.proposing import spread
from shingle.search.snapshot import Snapshot
from shingle.units import FRAME_RATE_HZ
from shingle.verdict.copies import Judge, timeline
from shingle_index.hashing import Postings

WINDOW_FRAMES = 300
VOTERS = 24  # shingles of a window, each of which votes for the offsets of its nearest partners
PARTNERS = 3
OFFSETS = 3  # tried in each window
GRID = Grid(WINDOW_FRAMES, np.zeros(1), np.linspace(-4, 4, 33))  # duplicates keep their tempo
# Of a wandering path's gain, the share that a rigid one keeps. Over whole tracks, duplicates were
# measured at 0.92 or more, and two pianists playing one piece at 0.82 or less.
RIGID_SHARE = 0.87
FRAME_COST = 0.15  # half the likeness of a duplicate whose frames fall between the original's


@dataclass(frozen=True)
class Overlap:
    """The audio that a track shares with another."""

    coverages: tuple[float, float]  # of each one's sound
    likeness: float
    score: float
    segments: tuple[Segment, ...]


class _StoredAligner(Aligner):
    def __init__(self, signs: Words) -> None:
        self._frames = kernels.unpack(signs, 0, len(signs))
        self.weights = sounding(signs).astype(np.float64)

    def frames(self, pitch: float) -> Floats:
        return self._frames


def sounding(signs: Words) -> Flags:
    return np.asarray(signs.any(axis=1))


def overlap(
    snapshot: Snapshot, track: int, other: int, shingles: tuple[Postings, Postings]
) -> Overlap | None:
    """None unless they share audio that is nearly the same. `shingles` are each one's."""
    ours, theirs = snapshot.signs(track), snapshot.signs(other)
    stretches = list(_stretches(ours, theirs, *shingles))
    exposure = snapshot.exposure(len(ours) / FRAME_RATE_HZ)
    line = timeline(stretches, exposure)
    rigid_gain = sum(stretch.scrutiny.rigid_gain for stretch in line)
    if rigid_gain <= RIGID_SHARE * sum(stretch.scrutiny.free_gain for stretch in line):
        return None
    finding = Judge({other: stretches}, snapshot.signs, exposure).finding(other, shingles=0)
    cosines = sum(float(stretch.cosines.sum()) for stretch in line)
    likeness = min(cosines / sum(float(stretch.weights.sum()) for stretch in line), 1)
    coverages = (
        _coverage(ours, [(stretch.start, stretch.stop) for stretch in line]),
        _coverage(theirs, [(stretch.track_start, stretch.at(stretch.stop)) for stretch in line]),
    )
    return Overlap(coverages, round(likeness, 3), finding.score, finding.segments)


def _stretches(
    ours: Words, theirs: Words, our_shingles: Postings, their_shingles: Postings
) -> Iterator[Stretch]:
    windows = max(round(len(ours) / WINDOW_FRAMES), 1)
    edges = np.linspace(0, len(ours), windows + 1, dtype=int).tolist()
    carried: list[float] = []  # the best offset of the last window
    for start, stop in pairwise(edges):
        aligner = _StoredAligner(ours[start:stop])
        first, last = our_shingles["position"].searchsorted([start, stop])
        voters = spread(our_shingles[first:last], VOTERS)
        found: list[Stretch] = []
        middle = len(aligner) // 2
        for pivot, offset in [
            *((middle, c) for c in carried),
            *_votes(voters, their_shingles, start),
        ]:
            rough = Line(pivot, start + pivot + offset, 1.0, 0.0)
            line, _, _ = aligner.refine(theirs, rough, GRID)
            found += _clear_parts(aligner.stretches(theirs, line))
        for stretch in found:
            rigid, free = scrutiny.timing_gains(aligner, theirs, stretch)
            looked = Scrutiny(rigid_gain=rigid, free_gain=free)
            yield replace(stretch, start=start + stretch.start, scrutiny=looked)
        if best := max(found, key=lambda stretch: stretch.gain, default=None):
            carried = [best.track_start - best.start - start]


def _clear_parts(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    """The aligner also keeps what is faintly alike, as another bar on the same beat is."""
    for stretch in stretches:
        gains = (stretch.cosines - FRAME_COST * stretch.weights).astype(np.float64)
        for start, stop in kernels.runs(gains, MIN_GAIN, MAX_LOSS):
            yield stretch.cut(stretch.start + start, stretch.start + stop)


def _votes(voters: Postings, shingles: Postings, start: int) -> list[tuple[int, float]]:
    """The likeliest offsets, each with the frame, counted from `start`, of its nearest voter."""
    bits = np.bitwise_count(voters["sketch"][:, None] ^ shingles["sketch"]).sum(axis=2, dtype=int)
    partners = bits.argsort(axis=1, kind="stable")[:, :PARTNERS]
    frames = np.repeat(voters["position"].astype(np.int64), partners.shape[1])
    order = np.take_along_axis(bits, partners, axis=1).ravel().argsort(kind="stable")
    offsets = (shingles["position"][partners.ravel()] - frames)[order]
    values, nearest, votes = np.unique(offsets, return_index=True, return_counts=True)
    best = np.lexsort([nearest, -votes])[:OFFSETS]
    return list(
        zip((frames[order][nearest[best]] - start).tolist(), values[best].tolist(), strict=True)
    )


def _coverage(signs: Words, spans: list[tuple[float, float]]) -> float:
    covered = np.zeros(len(signs), np.bool_)
    for start, stop in spans:
        covered[max(round(start), 0) : round(stop)] = True
    return round(float(covered[sounding(signs)].mean()), 3)
