"""Join the answers for a file's sound tracks into one, with one match for each track."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, get_args

from shingle.errors import AudioError
from shingle.results import Kind, Match, Result
from shingle.results.matches import covered_seconds

SILENT = "it holds only silence, so nothing can match"


class StreamAnswer(NamedTuple):
    stream: int | None  # None if it is the only one
    seconds: float  # 0 if it could not be searched, and the warnings say why
    matches: tuple[Match, ...]
    warnings: list[str]
    is_silent: bool


def combined(name: str, answers: list[StreamAnswer], nearest: int) -> Result:
    seconds = max(answer.seconds for answer in answers)
    if not seconds:
        raise AudioError(answers[0].warnings[0])
    silence = [SILENT] * all(answer.is_silent for answer in answers)
    if len(answers) == 1:
        return Result(name, seconds, answers[0].matches, (*answers[0].warnings, *silence))

    by_track: dict[str, list[Match]] = defaultdict(list)
    for answer in answers:
        for match in answer.matches:
            segments = tuple(replace(segment, stream=answer.stream) for segment in match.segments)
            by_track[match.track].append(replace(match, segments=segments))
    matches = [_joined(parts, len(answers), seconds) for parts in by_track.values()]
    matches.sort(key=lambda match: (match.kind == "unrelated", -match.score))
    listed = max(nearest, sum(match.kind != "unrelated" for match in matches))
    warnings = [f"stream {a.stream}: {warning}" for a in answers for warning in a.warnings]
    return Result(name, seconds, tuple(matches[:listed]), (*warnings, *silence))


def _joined(parts: list[Match], streams: int, seconds: float) -> Match:
    """The strongest part's evidence, and the segments of all that passed."""
    best = min(parts, key=lambda part: (get_args(Kind).index(part.kind), -part.score))
    kept = [part for part in parts if part is best or part.kind != "unrelated"]
    segments = sorted((s for part in kept for s in part.segments), key=lambda s: s.query_start)
    return replace(
        best,
        segments=tuple(segments),
        coverage=round(min(covered_seconds(segments) / seconds, 1), 3),
        false_alarm_chance=min(best.false_alarm_chance * streams, 1),
    )
