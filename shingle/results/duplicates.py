"""Tracks that hold the same recording, and which of their files to keep."""

from dataclasses import dataclass
from typing import Literal

from shingle.decoding.facts import FileFacts
from shingle.results.matches import Segment
from shingle.results.tracks import Track

Relation = Literal["identical", "encoding", "edit", "contained"]


@dataclass(frozen=True)
class Difference:
    """A stretch of one file that is not as in the other.

    It is `changed` there, or `extra` here. It is `unchecked` if the stored frames disagree, which
    an encoder can bring about too, and no audio was there to settle it.
    """

    what: Literal["changed", "extra", "unchecked"]
    path: str
    start: float
    end: float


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
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class DuplicateFile:
    path: str
    seconds: float
    size_bytes: int | None
    facts: FileFacts | None
    present: bool  # False if it is gone, out of reach or changed, or was added from memory
    cutoff_hz: int | None = None  # where its treble stops dead, as after a lossy encoder
    from_lossy: bool = False  # it is lossless, and shows the marks of a lossy file
    redundant_to: str | None = None  # a file that is there, sounds the same and is no worse


@dataclass(frozen=True)
class DuplicateGroup:
    """Tracks that are linked by duplicates, longest first."""

    tracks: tuple[Track, ...]
    pairs: tuple[Duplicate, ...]
    files: tuple[DuplicateFile, ...]  # best first, with the files of each version together
    keep: str
    reason: str
    redundant: tuple[str, ...]  # no sound is lost if all of these are deleted
