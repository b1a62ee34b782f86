"""A DJ's tracklist: a file from end to end, one track at a time, and as a CUE sheet."""

import os
from bisect import bisect, insort
from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path, PurePath
from typing import TextIO

from shingle.errors import ShingleError
from shingle.reports.passages import Use, uses
from shingle.reports.words import credits, plain
from shingle.results import Kind, Result

UNIDENTIFIED = "Unidentified"
UNIDENTIFIED_SECONDS = 5  # a shorter gap is shared between its neighbours
LONG_SECONDS = 120
HIDDEN_SECONDS = 120  # how long a track may play on unheard, under effects
OWN_SHARE = 1 / 3  # of a use, that no stronger one may cover; a crossfade takes up the rest
# A record that is played also matches its covers and remixes, over much the same stretch.
WEIGHTS: dict[Kind, float] = {"copy": 1, "remix": 0.7, "cover": 0.5}

MAX_CUE_TRACKS = 99  # as on a CD; cuetools drops the rest
MAX_CUE_CHARACTERS = 200  # of a title, for parsers with a buffer of fixed size
CUE_FRAME_RATE_HZ = 75
_CUE_FILE_TYPES = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}  # WAVE stands for all others


@dataclass(frozen=True)
class Entry:
    start: float
    end: float  # the next entry's start
    use: Use | None  # None if the stretch is unidentified


def tracklist(result: Result) -> list[Entry]:
    """Where two tracks overlap, the changeover is the middle of the overlap."""
    starts: list[tuple[float, Use | None]] = []
    heard_until = 0.0
    for use in _foreground(uses(result, HIDDEN_SECONDS)):
        previous = starts[-1][1] if starts else None
        if use.start - heard_until >= UNIDENTIFIED_SECONDS:
            starts += [(heard_until, None), (use.start, use)]
        elif previous and previous.match is use.match:
            starts[-1] = starts[-1][0], replace(use, segments=previous.segments + use.segments)
        else:
            starts.append(((heard_until + use.start) / 2 if previous else 0, use))
        heard_until = use.end
    if not result.error and (not starts or result.seconds - heard_until >= UNIDENTIFIED_SECONDS):
        starts.append((heard_until, None))
    times = [*(start for start, _ in starts), result.seconds]
    return [Entry(start, times[n + 1], use) for n, (start, use) in enumerate(starts)]


def is_long(result: Result) -> bool:
    """Whether it is a set or a programme, which is read in time order and not best first."""
    return result.seconds >= LONG_SECONDS and sum(bool(e.use) for e in tracklist(result)) > 1


def _foreground(every: list[Use]) -> list[Use]:
    """The uses that follow one another, without those that lie over or under a stronger one."""
    start, end = attrgetter("start"), attrgetter("end")
    chosen: list[Use] = []  # none lies within another, so starts and ends are both in order
    for use in sorted(every, key=lambda use: -use.seconds * WEIGHTS[use.kind]):
        near = chosen[bisect(chosen, use.start, key=end) : bisect(chosen, use.end, key=start)]
        covered_seconds = sum(min(use.end, o.end) - max(use.start, o.start) for o in near)
        swallows = any(use.start <= other.start and other.end <= use.end for other in near)
        if covered_seconds < (1 - OWN_SHARE) * use.seconds and not swallows:
            insort(chosen, use, key=start)
    return chosen


def write_cue(
    results: Iterable[Result], stream: TextIO, folder: str | os.PathLike[str] | None = None
) -> None:
    """A CUE sheet, which will lie in `folder`, or else beside the audio."""
    lines, number = [], 0
    for result in (result for result in results if not result.error):
        kind = _CUE_FILE_TYPES.get(PurePath(result.query).suffix.lower(), "WAVE")
        lines.append(f"FILE {_quoted(_seen_from(folder, result.query))} {kind}")
        for entry in tracklist(result):
            number += 1
            lines += [f"  TRACK {number:02} AUDIO", *(f"    {line}" for line in _cue_lines(entry))]
    if number > MAX_CUE_TRACKS:
        raise ShingleError(
            f"a CUE sheet holds {MAX_CUE_TRACKS} tracks, and this one would have {number}:"
            " leave out short matches with --min-seconds, or use --format tracklist"
        )
    stream.writelines(f"{line}\n" for line in lines)


def _cue_lines(entry: Entry) -> list[str]:
    known = credits(entry.use.match) if entry.use else {}
    untitled = PurePath(entry.use.match.track).stem if entry.use else UNIDENTIFIED
    texts = {"TITLE": known.get("title", untitled), "PERFORMER": known.get("artist")}
    seconds, frames = divmod(round(entry.start * CUE_FRAME_RATE_HZ), CUE_FRAME_RATE_HZ)
    return [
        *(f"{name} {_quoted(text[:MAX_CUE_CHARACTERS])}" for name, text in texts.items() if text),
        f"INDEX 01 {seconds // 60:02}:{seconds % 60:02}:{frames:02}",
    ]


def _seen_from(folder: str | os.PathLike[str] | None, audio: str) -> str:
    if folder is None:
        return PurePath(audio).name
    home, path = Path(folder).resolve(), Path(audio).parent.resolve() / PurePath(audio).name
    return os.path.relpath(path, home) if path.drive == home.drive else str(path)


def _quoted(text: str) -> str:
    """The format has no escape for a quote, but some parsers read a backslash as one."""
    return '"' + plain(text).replace('"', "'").rstrip("\\") + '"'
