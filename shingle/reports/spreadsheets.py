"""Results as CSV. Every name of a label gets a column, so nothing is written before the end."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import TextIO

from shingle.reports.cuesheets import TimecodeOf, batch_timecode, cue_sheets, totals
from shingle.reports.timecodes import Timecode
from shingle.reports.words import CREDITS, credits, other_labels, plain
from shingle.results import Match, Result

Row = tuple[dict[str, object], Match | None]  # its own cells, and the track whose labels it gets

SEGMENT_COLUMNS = (
    "query", "track", "kind", "score", "query_start", "query_end", "track_start", "track_end",
    "tempo", "pitch", "title", "artist", "id", "error",
    "stream", "samples_query", "composer", "publisher", "isrc",
)  # fmt: skip
CUE_COLUMNS = (
    "query", "cue", "in", "out", "duration", *CREDITS, "id", "kind",
    "track_total", "batch_total", "stream", "track", "warning",
)  # fmt: skip


def write_csv(results: Iterable[Result], stream: TextIO) -> None:
    """A row for each segment. A query or match that has none still gets a row."""
    _write([row for result in results for row in _segment_rows(result)], SEGMENT_COLUMNS, stream)


def write_cuesheet(
    results: Iterable[Result], stream: TextIO, timecode_of: TimecodeOf = Timecode.of
) -> None:
    """A row for each use, with its track's total in that file and in all."""
    sheets = cue_sheets(results, timecode_of)
    in_batch, batch_length = totals(*sheets), batch_timecode(sheets).length
    rows: list[Row] = []
    for sheet in sheets:
        in_file, timecode = totals(sheet), sheet.timecode
        for number, cue in enumerate(sheet.cues, 1):
            match = cue.use.match
            cells: dict[str, object] = {
                "query": sheet.result.query,
                "cue": number,
                "in": timecode.at(cue.start),
                "out": timecode.at(cue.end),
                "duration": timecode.length(cue.end - cue.start),
                "title": PurePath(match.track).stem,  # unless it has a better one
                "kind": cue.use.kind,
                "track_total": timecode.length(in_file[match.track].seconds),
                "batch_total": batch_length(in_batch[match.track].seconds),
                "stream": " ".join(map(str, cue.use.streams)),
                "warning": "; ".join(sheet.result.warnings),
            }
            rows.append((cells, match))
    _write(rows, CUE_COLUMNS, stream)


def write_rows(rows: Iterable[Mapping[str, object]], names: Sequence[str], stream: TextIO) -> None:
    """Under a row of the columns' names. Text stays text."""
    lines: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, line) for line in lines)


def _segment_rows(result: Result) -> Iterator[Row]:
    query: dict[str, object] = {"query": result.query, "error": result.error}
    if not result.matches:
        yield query, None
    for match in result.matches:
        cells = query | {"kind": match.kind, "score": match.score}
        for part in [vars(segment) for segment in match.segments] or [{}]:
            yield cells | part | {"samples_query": "yes" if match.samples_query else ""}, match


def _write(rows: list[Row], columns: tuple[str, ...], stream: TextIO) -> None:
    full = [cells | (_labels(match, columns) if match else {}) for cells, match in rows]
    names = list(dict.fromkeys([*columns, *(name for row in full for name in row)]))
    write_rows(full, names, stream)


def _labels(match: Match, columns: tuple[str, ...]) -> dict[str, str | None]:
    """A label that has the name of one of our own columns gets a prefix."""
    own = {
        f"label:{name}" if name.lower() in columns else name: value
        for name, value in other_labels(match).items()
    }
    return {"track": match.track, "id": match.id, **credits(match), **own}


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
