"""A rights manager's cue sheet: each use of a track in a file, and how long it plays in all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

from shingle.reports.passages import Use, uses
from shingle.reports.timecodes import Timecode
from shingle.results import Match, Result

TimecodeOf = Callable[[str], Timecode]  # from the name that a result gives its query


@dataclass(frozen=True)
class Cue:
    """One use. Its times are seconds of the file, moved to the nearest frame."""

    use: Use
    start: Fraction
    end: Fraction


@dataclass(frozen=True)
class Total:
    match: Match  # the first that names the track
    cues: int
    seconds: Fraction


@dataclass(frozen=True)
class CueSheet:
    result: Result
    timecode: Timecode
    cues: tuple[Cue, ...]  # in time order


def cue_sheet(result: Result, timecode: Timecode) -> CueSheet:
    cues = (Cue(use, *map(timecode.snapped, (use.start, use.end))) for use in uses(result))
    return CueSheet(result, timecode, tuple(cues))


def cue_sheets(results: Iterable[Result], timecode_of: TimecodeOf = Timecode.of) -> list[CueSheet]:
    return [
        cue_sheet(result, Timecode() if result.error else timecode_of(result.query))
        for result in results
    ]


def totals(*sheets: CueSheet) -> dict[str, Total]:
    """By the track's path, in order of first use."""
    by_track: dict[str, Total] = {}
    for cue in (cue for sheet in sheets for cue in sheet.cues):
        match = cue.use.match
        total = by_track.get(match.track, Total(match, 0, Fraction()))
        by_track[match.track] = Total(
            total.match, total.cues + 1, total.seconds + cue.end - cue.start
        )
    return by_track


def batch_timecode(sheets: Iterable[CueSheet]) -> Timecode:
    """What totals over a batch are written in: frames only if all its cues count them alike."""
    timecodes = [sheet.timecode for sheet in sheets if sheet.cues]
    return timecodes[0] if len({code.counting for code in timecodes}) == 1 else Timecode()
