"""Align two stored tracks with the matcher's aligner, and put the result before its judge.

One track's sign frames stand in for a query's detail frames.
"""

from dataclasses import dataclass, replace

import numpy as np

from shingle.alignment.copies import scrutiny
from shingle.alignment.copies.aligner import CLEAR_STRENGTH, Aligner, Line
from shingle.alignment.copies.following import Heard
from shingle.alignment.copies.stretches import Stretch, extend
from shingle.arrays import Flags, Words
from shingle.results import Segment
from shingle.search.dupes.proposing import spread
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.shingler.readings import Hiding
from shingle.units import FRAME_RATE_HZ, PHASES
from shingle.verdict import chance
from shingle.verdict import copies as verdict
from shingle_index.hashing import Postings

WINDOW_FRAMES, OVERLAP_FRAMES = 300, 30
VOTERS = 24  # shingles of a window, each of which votes for the offsets of its nearest partners
PARTNERS = 3
OFFSETS = 3  # tried in each window
RIGID_SHARE = 0.87  # of a wandering path's gain; another pianist's rigid path keeps less
MIN_LIKENESS = 0.15  # half that of a duplicate whose frames fall between the original's


@dataclass(frozen=True)
class Overlap:
    """The audio that a track shares with another."""

    coverages: tuple[float, float]  # of each one's sound
    likeness: float
    score: float
    segments: tuple[Segment, ...]


def sounding(signs: Words) -> Flags:
    return np.asarray(signs.any(axis=1))


def overlap(
    snapshot: Snapshot, track: int, other: int, shingles: tuple[Postings, Postings]
) -> Overlap | None:
    """None unless they share audio that is nearly the same. `shingles` are each one's."""
    ours, theirs = snapshot.signs(track), snapshot.signs(other)
    seconds = len(ours) / FRAME_RATE_HZ
    runs = verdict.passages(
        _stretches(ours, theirs, *shingles), snapshot.exposure(seconds, Options())
    )
    line = [stretch for run in runs for stretch in run if stretch.likeness > MIN_LIKENESS]
    if not line:
        return None
    frames = np.concatenate([stretch.frames for stretch in line])
    if frames["rigid"].sum() <= RIGID_SHARE * frames["free"].sum():
        return None
    coverages = (
        _coverage(ours, [(stretch.start, stretch.stop) for stretch in line]),
        _coverage(
            theirs, [(stretch.at(stretch.start), stretch.at(stretch.stop)) for stretch in line]
        ),
    )
    return Overlap(
        coverages,
        round(min(float(frames["cosine"].sum() / frames["weight"].sum()), 1), 3),
        round(chance.score(min(stretch.proof for stretch in line).log_pair_rate), 2),
        tuple(verdict.segment_of(stretch, "copy", seconds, len(theirs)) for stretch in line),
    )


def _stretches(
    ours: Words, theirs: Words, our_shingles: Postings, their_shingles: Postings
) -> list[Stretch]:
    stretches: list[Stretch] = []
    for start in range(0, max(len(ours) - OVERLAP_FRAMES, 1), WINDOW_FRAMES):
        frames = range(start, min(start + WINDOW_FRAMES + OVERLAP_FRAMES, len(ours)))
        heard = Heard(Aligner.of_signs(ours[frames.start : frames.stop]))
        first, last = our_shingles["position"].searchsorted([frames.start, frames.stop])
        votes = _votes(spread(our_shingles[first:last], VOTERS), their_shingles, start)
        carried = [(0, own.at(start) - start) for own in stretches[-OFFSETS:] if own.stop > start]
        for pivot, offset in [*carried, *votes]:
            heard.follow(
                0, theirs, Line(max(round(start + pivot + offset), 0), PHASES * pivot, 1, 0)
            )
        found = [
            replace(
                scrutiny.stretch_of(heard.aligner, theirs, trace, Hiding(), frames),
                proof=verdict.proof_of(scrutiny.agreement(heard.aligner, theirs, [trace])),
            )
            for trace in heard.traces[0]
            if trace.strength >= CLEAR_STRENGTH
        ]
        extend(stretches, found, start)
    return stretches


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
