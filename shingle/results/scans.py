"""How a catalogue's tracks are related to each other."""

from dataclasses import dataclass

from shingle.results.matches import Kind, Segment, covered_seconds
from shingle.results.tracks import Track


@dataclass(frozen=True)
class RelatedPair:
    """Two tracks that share audio, or a piece. Their order says nothing of which came first."""

    track: str
    other: str
    kind: Kind
    segments: tuple[Segment, ...]  # query times are in `track`, and track times in `other`
    sampler: str | None  # of a remix: the one that samples the other, if the audio shows it
    score: float | None  # as a match's; None for identical files, which need no matching
    false_alarm_chance: float  # that any unrelated pair of the whole scan would score as high
    heard: bool  # whether the verdict rests on a file, and not only on what is stored
    track_id: str | None
    other_id: str | None

    @property
    def seconds(self) -> float:
        """Of `track`, in all segments."""
        return covered_seconds(self.segments)


@dataclass(frozen=True)
class Scan:
    pairs: tuple[RelatedPair, ...]  # copies, then remixes, then covers
    tracks: dict[str, Track]  # those of the pairs, by path
    scanned: int  # tracks: all, or the new ones
    searched: int  # of those, how many had no answer from an earlier scan
    unheard: tuple[str, ...]  # those that were searched without their audio
    errors: dict[str, str]  # by path: those whose search failed, and is left to the next scan
    is_kept: bool  # False if the catalogue's folder is read-only, so that nothing is remembered
