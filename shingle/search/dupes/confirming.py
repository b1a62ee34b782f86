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
from shingle.results import Segment, Track
from shingle.search.dupes.proposing import spread
from shingle.shingler.readings import Hiding
from shingle.units import FRAME_RATE_HZ, PHASES
from shingle.verdict import chance
from shingle.verdict import copies as verdict
from shingle.verdict.chance import Exposure
from shingle_index.hashing import Postings

WINDOW_FRAMES, OVERLAP_FRAMES = 300, 30
VOTERS = 24  # shingles of a window, each of which votes for the offsets of its nearest partners
PARTNERS = 3
OFFSETS = 3  # tried in each window
STEP_FRAMES, STEP_SHARE = 0.4, 0.7  # so near one offset lies this much of a stretch's gain
RIGID_SHARE = 0.87  # of a wandering path's gain; another pianist's rigid path keeps less
WHOLE = 0.9  # of a track's sound; encoders and changes of gain lose faint passages
MOST = 0.5
MIN_LIKENESS = 0.15  # half that of a duplicate whose frames fall between the original's


@dataclass(frozen=True)
class Overlap:
    """The audio that a track shares with another."""

    coverages: tuple[float, float]  # of each one's sound
    likeness: float
    score: float
    segments: tuple[Segment, ...]

    @property
    def swapped(self) -> tuple[Segment, ...]:
        """The segments as the other track has them."""
        return _swapped(self.segments)


@dataclass(frozen=True, eq=False)
class Stored:
    """All that the search for duplicates needs of a track."""

    track: Track
    signs: Words
    shingles: Postings

    @property
    def size(self) -> tuple[int, str]:
        """Its frames of sound, and then what settles a tie."""
        return int(sounding(self.signs).sum()), self.track.sha256


def sounding(signs: Words) -> Flags:
    return np.asarray(signs.any(axis=1))


def overlap(track: Stored, other: Stored, exposure: Exposure) -> Overlap | None:
    """None unless they are duplicates: not if they have only a part in common, such as a jingle."""
    ours, theirs = track.signs, other.signs
    seconds = len(ours) / FRAME_RATE_HZ
    found = list(filter(_keeps_step, _stretches(ours, theirs, track.shingles, other.shingles)))
    runs = verdict.passages(found, replace(exposure, query_seconds=seconds))
    parts = [_clear_part(stretch) for run in runs for stretch in run]
    floor = max(MIN_LIKENESS, verdict.FAINT_SHARE * max((p.likeness for p in parts), default=0))
    line = [part for part in parts if part.likeness > floor and len(part) > 1]
    if not line:
        return None
    frames = np.concatenate([stretch.frames for stretch in line])
    if frames["rigid"].sum() <= RIGID_SHARE * frames["free"].sum():
        return None
    segments = tuple(verdict.segment_of(stretch, "copy", seconds, len(theirs)) for stretch in line)
    coverages = _coverage(ours, segments), _coverage(theirs, _swapped(segments))
    if min(coverages) < MOST and coverages[0] < WHOLE:
        return None
    return Overlap(
        coverages,
        round(min(float(frames["cosine"].sum() / frames["weight"].sum()), 1), 3),
        round(chance.score(min(stretch.proof for stretch in line).log_pair_rate), 2),
        segments,
    )


def _clear_part(stretch: Stretch) -> Stretch:
    """Without its faint ends, however long: a shared intro runs on into a like beat."""
    gains = stretch.frames["cosine"] - MIN_LIKENESS * stretch.frames["weight"]
    totals = np.append(0, np.cumsum(gains))
    stop = max(int((totals - np.minimum.accumulate(totals)).argmax()), 1)
    return stretch.cut(stretch.start + int(totals[:stop].argmin()), stretch.start + stop)


def _keeps_step(stretch: Stretch) -> bool:
    """The aligner follows any tempo, and a duplicate has the very same."""
    offsets, gains = stretch.places - np.arange(len(stretch)), np.maximum(stretch.gains, 0)
    is_in_step = np.abs(offsets - np.median(offsets)) <= STEP_FRAMES
    return bool(gains[is_in_step].sum() > STEP_SHARE * gains.sum())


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


def covered(signs: Words, segments: tuple[Segment, ...]) -> Flags:
    """The frames that lie in the segments' query times."""
    flags = np.zeros(len(signs), np.bool_)
    for part in segments:
        start, end = (round(FRAME_RATE_HZ * time) for time in (part.query_start, part.query_end))
        flags[start : end + 1] = True
    return flags


def _coverage(signs: Words, segments: tuple[Segment, ...]) -> float:
    return round(float(covered(signs, segments)[sounding(signs)].mean()), 3)


def _swapped(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
    return tuple(
        Segment(s.track_start, s.track_end, s.query_start, s.query_end, 1 / s.tempo, -s.pitch)
        for s in segments
    )
