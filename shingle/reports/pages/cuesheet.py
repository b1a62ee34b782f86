"""The page of a cue sheet. It has no audio, so it leaves nothing out however long it is."""

from collections.abc import Iterable

from shingle.reports.cuesheets import TimecodeOf, batch_timecode, cue_sheets, totals
from shingle.reports.pages.names import Names
from shingle.reports.pages.rendering import render
from shingle.reports.timecodes import Timecode
from shingle.results import Result


def cuesheet_page(
    results: Iterable[Result], timecode_of: TimecodeOf = Timecode.of, *, full_paths: bool = False
) -> str:
    sheets = cue_sheets(results, timecode_of)
    return render(
        "cuesheet.html",
        sheets=sheets,
        names=Names([sheet.result for sheet in sheets], full_paths=full_paths),
        totals=totals,
        batch_timecode=batch_timecode(sheets),
    )
