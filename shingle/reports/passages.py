"""Segments, grouped as a listener hears them. Times are seconds of the query.

A search cuts a match at every dropout, edit and bend. A *passage* is a run of its segments that
plays one part of the track in one way. A *use* is a run of them without a pause, however edited.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from shingle.results import Kind, Match, RelatedPair, Result, Segment
from shingle.results.matches import KINDS

PAUSE_SECONDS = 3  # a shorter gap is an edit or a dropout, and no end
HIDDEN_SECONDS = 10  # how long music may play on unheard, under a loud voice
SOLO_SECONDS = 60  # how long a cover may leave the original and come back to it
SAME_TEMPO, SAME_SEMITONES = 0.03, 0.5
LOOP_PLAYS = 1.8  # twice, less the ends that a search misses


@dataclass(frozen=True)
class Run:
    """Segments that go together, in the order of the query."""

    segments: tuple[Segment, ...]

    @property
    def start(self) -> float:
        return self.segments[0].query_start

    @cached_property
    def end(self) -> float:
        return max(segment.query_end for segment in self.segments)

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def kind(self) -> Kind:
        return min((segment.kind for segment in self.segments), key=KINDS.index)

    @property
    def outline(self) -> Segment:
        """One segment for them all: from end to end in both files, at their mean tempo."""
        (main,) = longest(self.segments, 1)
        places = [place for part in self.segments for place in (part.track_start, part.track_end)]
        first, last = sorted((min(places), max(places)), reverse=main.tempo < 0)
        lengths = [max(part.query_end - part.query_start, 0.01) for part in self.segments]
        travel = sum(part.tempo * n for part, n in zip(self.segments, lengths, strict=True))
        tempo = travel / sum(lengths)
        return Segment(self.start, self.end, first, last, tempo, main.pitch, self.kind, main.stream)

    @property
    def is_looped(self) -> bool:
        whole = self.outline
        played = sum(abs(part.track_end - part.track_start) for part in self.segments)
        return played > LOOP_PLAYS * abs(whole.track_end - whole.track_start)

    def middle(self, seconds: float) -> "Run":
        """At most so many seconds of it: a rule that does not pick the most flattering part."""
        start = self.start + max(self.seconds - seconds, 0) / 2
        inside = [_within(part, start, start + seconds) for part in self.segments]
        return Run(tuple(filter(None, inside)))


@dataclass(frozen=True)
class Use(Run):
    """It may be on several sound tracks at once, as when a master keeps left and right apart."""

    match: Match

    @property
    def streams(self) -> list[int]:
        return sorted({part.stream for part in self.segments if part.stream is not None})


def longest(segments: Iterable[Segment], count: int) -> list[Segment]:
    """Up to `count` of the segments, in the order of the query."""
    by_length = sorted(segments, key=lambda part: part.query_start - part.query_end)
    return sorted(by_length[:count], key=lambda part: part.query_start)


def found(result: Result) -> list[Match]:
    """The matches, without the near misses that `nearest` adds."""
    return [match for match in result.matches if match.kind != "unrelated"]


def by_kind(match: Match | RelatedPair) -> dict[Kind, list[Segment]]:
    """Strongest first. One file may both play a recording and hold a cover of it."""
    sorts = {kind: [part for part in match.segments if part.kind == kind] for kind in KINDS}
    return {kind: segments for kind, segments in sorts.items() if segments}


def first_second(match: Match) -> float:
    """Where it is first heard. A near miss may have no place, and then sorts last."""
    return min((segment.query_start for segment in match.segments), default=float("inf"))


def passages(segments: Iterable[Segment]) -> list[Run]:
    return [Run(run) for run in _runs(segments, lambda part: part.stream, _sounds_on)]


def altered_alike(one: Segment, other: Segment) -> bool:
    """Players speed up and slow down all the time, so in a cover only the key counts."""
    is_steady = one.kind == other.kind == "cover" or abs(one.tempo - other.tempo) <= SAME_TEMPO
    return is_steady and abs(one.pitch - other.pitch) <= SAME_SEMITONES


def uses(result: Result, hidden_seconds: float = HIDDEN_SECONDS) -> list[Use]:
    """Every use of a track, in time order. A track that samples the query is not used by it."""
    used = [match for match in found(result) if not match.samples_query]
    every = [segment for match in used for segment in match.segments]

    def goes_on(last: Segment, part: Segment) -> bool:
        gap = part.query_start - last.query_end
        if gap <= PAUSE_SECONDS:
            return True
        # After a longer gap, a recording has to be where it would be had it played on, and no
        # other track may have taken its place.
        slip = part.track_start - last.track_end - last.tempo * gap
        played_on = gap <= hidden_seconds and abs(slip) <= 1 + SAME_TEMPO * gap
        is_solo = part.kind == "cover" and gap <= SOLO_SECONDS
        between = (
            last.query_end < (other.query_start + other.query_end) / 2 < part.query_start
            for other in every
            if other.stream == part.stream and other.query_end - other.query_start < 2 * gap
        )
        return (played_on or is_solo) and not any(between)

    runs = (
        Use(run, match)
        for match in used
        for run in _runs(match.segments, lambda part: part.kind == "cover", goes_on)
    )
    return sorted(runs, key=lambda use: use.start)


def _runs(
    segments: Iterable[Segment],
    sort: Callable[[Segment], Hashable],
    joins: Callable[[Segment, Segment], bool],
) -> list[tuple[Segment, ...]]:
    """Each segment joins the latest run of its own sort, or starts one."""
    runs: list[list[Segment]] = []
    latest: dict[Hashable, tuple[list[Segment], Segment]] = {}  # with the one that ends last
    for part in sorted(segments, key=lambda part: part.query_start):
        run, last = latest.get(sort(part), ([], part))
        if not (run and joins(last, part)):
            run, last = [], part
            runs.append(run)
        run.append(part)
        latest[sort(part)] = run, max(part, last, key=lambda segment: segment.query_end)
    return [tuple(run) for run in runs]


def _sounds_on(last: Segment, part: Segment) -> bool:
    """The two touch in the track if it plays on, and overlap there if it is looped."""
    ours, theirs = (sorted((s.track_start, s.track_end)) for s in (last, part))
    jump = max(ours[0] - theirs[1], theirs[0] - ours[1])
    touches = max(part.query_start - last.query_end, jump) <= PAUSE_SECONDS
    return touches and part.kind == last.kind and altered_alike(last, part)


def _within(part: Segment, start: float, end: float) -> Segment | None:
    start, end = max(part.query_start, start), min(part.query_end, end)
    if start > end:
        return None
    seconds = (part.query_end - part.query_start) or 1
    slope = (part.track_end - part.track_start) / seconds
    first, last = (part.track_start + slope * (at - part.query_start) for at in (start, end))
    return replace(part, query_start=start, query_end=end, track_start=first, track_end=last)
