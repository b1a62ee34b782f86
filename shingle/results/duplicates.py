"""Tracks that hold the same recording."""

from dataclasses import dataclass
from typing import Literal

from shingle.results.matches import Segment
from shingle.results.tracks import Track

Relation = Literal["identical", "encoding", "edit", "contained"]


@dataclass(frozen=True)
class Duplicate:
    """Two files that hold the same recording. `track` has no more sound than `other`."""

    track: str
    other: str
    relation: Relation
    track_coverage: float  # the share of the track's sound that is also in the other
    other_coverage: float
    likeness: float  # the mean cosine of their sign frames: 1 if identical, 0 if unrelated
    score: float | None  # as a match's; None for identical files, which need no matching
    segments: tuple[Segment, ...]  # query times are in `track`, and track times in `other`
    proposed_by: Literal["sha256", "minhash", "index"]


@dataclass(frozen=True)
class DuplicateGroup:
    """Tracks that are linked by duplicates, longest first."""

    tracks: tuple[Track, ...]
    pairs: tuple[Duplicate, ...]
