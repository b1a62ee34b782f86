"""From every track's answer to a list that has each pair once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from shingle.results import RelatedPair, Segment, Track
from shingle.search.scan.journal import Claim, Entry
from shingle.storage.places import distinct_files


class _Side(NamedTuple):
    """A pair, as the query of one of its tracks saw it."""

    query: str
    is_heard: bool
    claim: Claim

    @property
    def sampler(self) -> str | None:
        """Signs do not show what lies over what."""
        if self.claim.kind != "remix" or not self.is_heard:
            return None
        return self.claim.other if self.claim.samples_query else self.query

    @property
    def rank(self) -> tuple[bool, bool, bool, bool, bool, float]:
        """A query hears what else plays in itself, and can only guess that of the other track."""
        claim = self.claim
        guesses = claim.samples_query, claim.kind != "remix"
        return claim.kind == "cover", not self.is_heard, *guesses, self._repeats, -claim.score

    @property
    def _repeats(self) -> bool:
        """A song finds an excerpt of its chorus in every chorus, and so overstates it."""
        spans = sorted(sorted((part.track_start, part.track_end)) for part in self.claim.segments)
        return any(later[0] < earlier[1] - 1 for earlier, later in pairwise(spans))


def related_pairs(
    entries: Mapping[str, Entry], tracks: Mapping[str, Track], false_alarm_rate: float
) -> Iterator[RelatedPair]:
    """Both go by SHA-256. Every track's query has an equal share of the rate."""
    sides = defaultdict(list)
    for query, entry in entries.items():
        for claim in entry.claims:
            passes = claim.false_alarm_chance * len(tracks) <= false_alarm_rate
            if passes and query in tracks and claim.other in tracks:
                sides[frozenset([query, claim.other])].append(_Side(query, entry.is_heard, claim))
    for both in sides.values():
        yield _pair(both, tracks)
    for track in tracks.values():
        yield from _identical(track)


def _pair(sides: list[_Side], tracks: Mapping[str, Track]) -> RelatedPair:
    best = min(sides, key=lambda side: (side.rank, side.query))
    claim, track, other = best.claim, tracks[best.query], tracks[best.claim.other]
    is_agreed = all(side.sampler in (None, best.sampler) for side in sides)
    chance = float(f"{claim.false_alarm_chance * len(tracks):.4g}")
    return RelatedPair(
        track.path, other.path, claim.kind, claim.segments,
        sampler=tracks[best.sampler].path if best.sampler and is_agreed else None,
        score=claim.score, false_alarm_chance=chance,
        heard=best.is_heard, track_id=track.id, other_id=other.id,
    )  # fmt: skip


def _identical(track: Track) -> Iterator[RelatedPair]:
    """Identical files are one track, which no query of the others finds."""
    paths = distinct_files(track.paths) if track.paths[1:] else track.paths
    whole = (Segment(0, track.seconds, 0, track.seconds, 1, 0),)
    for path in paths[1:]:
        yield RelatedPair(path, paths[0], "copy", whole, None, None, 0, True, track.id, track.id)
