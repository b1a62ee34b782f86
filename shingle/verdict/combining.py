"""One finding for a track, from the search for shared audio and that for covers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shingle.results import Finding, Segment

STRIKING_CHANCE = 0.1
MIN_COVER_SECONDS = 15
GAP_SECONDS = 5  # between the segments of one passage of a cover
SAME_LINE_SECONDS = 3


def combined(audio: dict[int, Finding], covers: dict[int, Finding]) -> dict[int, Finding]:
    """By track. Any query has faint near misses in shared audio, which would bury a faint cover."""
    if covers:
        audio = {
            t: found for t, found in audio.items() if found.false_alarm_chance < STRIKING_CHANCE
        }
    return audio | covers | {t: _both(audio[t], covers[t]) for t in audio.keys() & covers}


def _both(audio: Finding, cover: Finding) -> Finding:
    """Shared audio outranks a cover."""
    if not audio.segments:
        return cover if cover.segments or cover.score > audio.score else audio
    segments = [*audio.segments, *_played_anew(cover.segments, audio.segments)]
    return replace(audio, segments=tuple(sorted(segments, key=lambda part: part.query_start)))


def _played_anew(cover: Sequence[Segment], audio: Sequence[Segment]) -> Iterator[Segment]:
    """A copy is also a perfect cover of itself, so only whole passages away from it count."""
    run: list[Segment] = []
    for part in [*(part for whole in cover for part in _outside(whole, audio)), None]:
        if run and (not part or part.query_start > run[-1].query_end + GAP_SECONDS):
            if sum(own.query_end - own.query_start for own in run) >= MIN_COVER_SECONDS:
                yield from run
            run = []
        if part and not any(_lies_on(part, other) for other in audio):
            run.append(part)


def _outside(whole: Segment, audio: Sequence[Segment]) -> Iterator[Segment]:
    start = whole.query_start
    for other in sorted(audio, key=lambda part: part.query_start):
        if (end := min(other.query_start, whole.query_end)) > start:
            yield whole.between(start, end)
        start = max(start, other.query_end)
    if whole.query_end > start:
        yield whole.between(start, whole.query_end)


def _lies_on(part: Segment, other: Segment) -> bool:
    """Whether it merely follows a copy on, where that has become too faint to prove."""
    middle = (part.query_start + part.query_end) / 2
    return abs(part.track_at(middle) - other.track_at(middle)) < SAME_LINE_SECONDS
