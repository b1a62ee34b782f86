"""Write results in the format asked for. Text and JSON come as soon as each result is known."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.resources import files
from io import StringIO
from pathlib import PurePath
from typing import Any, Literal, TextIO, get_args

from shingle.reports.cuesheets import TimecodeOf
from shingle.reports.passages import passages
from shingle.reports.spreadsheets import write_csv as write_csv
from shingle.reports.spreadsheets import write_cuesheet as write_cuesheet
from shingle.reports.timecodes import Timecode
from shingle.reports.tracklists import write_cue as write_cue
from shingle.reports.words import alterations, plain, relation
from shingle.results import Result

# These need only the results. The page of matches also needs the audio: see `pages.matches`.
TextFormat = Literal[
    "table", "jsonl", "csv", "labels", "cuesheet", "cuesheet-html", "tracklist", "cue"
]
Format = Literal[TextFormat, "html"]
Listing = Literal["table", "jsonl", "csv", "html"]  # of duplicates, and of a scan
Writer = Callable[[Iterable[Result], TextIO], None]

MEDIA_TYPES: dict[Format, str] = {
    "table": "text/plain",
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "labels": "text/plain",
    "cuesheet": "text/csv",
    "cuesheet-html": "text/html",
    "tracklist": "text/plain",
    "cue": "application/x-cue",
    "html": "text/html",
}
_SUFFIXES: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".csv": "csv",
    ".cue": "cue",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}


def chosen_format(asked: Format | None, output: str | os.PathLike[str] | None) -> Format:
    """The one asked for, or else the one that the output's name implies."""
    implied = _SUFFIXES.get(PurePath(output or "").suffix.lower(), "table")
    return "cuesheet-html" if (asked, implied) == ("cuesheet", "html") else asked or implied


def listing_format(asked: Listing | None, output: str | os.PathLike[str] | None) -> Listing:
    """The same, for the commands whose results are no queries'."""
    implied = chosen_format(None, output)
    return asked or next((name for name in get_args(Listing) if name == implied), "table")


def file_encoding(name: Format) -> str:
    """Without a byte-order mark, spreadsheets read a CSV file in a legacy encoding."""
    return "utf-8-sig" if MEDIA_TYPES[name] == "text/csv" else "utf-8"


def writer(
    name: TextFormat,
    *,
    timecode_of: TimecodeOf = Timecode.of,
    folder: str | os.PathLike[str] | None = None,
    full_paths: bool = False,
) -> Writer:
    """`folder` is where a CUE sheet will lie, and `full_paths` is for a page."""
    writers: dict[TextFormat, Writer] = {
        "table": write_table,
        "jsonl": write_jsonl,
        "csv": write_csv,
        "labels": write_labels,
        "cuesheet": partial(write_cuesheet, timecode_of=timecode_of),
        "cuesheet-html": partial(_write_cue_page, timecode_of=timecode_of, full_paths=full_paths),
        "tracklist": write_tracklist,
        "cue": partial(write_cue, folder=folder),
    }
    return writers[name]


def as_bytes(
    name: TextFormat, results: Iterable[Result], timecodes: Mapping[str, Timecode]
) -> bytes:
    """A file to download. The queries' names are only looked up in `timecodes`, never opened."""
    text = StringIO()
    writer(name, timecode_of=timecodes.__getitem__)(results, text)
    return text.getvalue().encode(file_encoding(name), "backslashreplace")


def write_table(results: Iterable[Result], stream: TextIO) -> None:
    from shingle.reports import terminal

    terminal.write(results, stream, terminal.show)


def write_tracklist(results: Iterable[Result], stream: TextIO) -> None:
    from shingle.reports import terminal

    terminal.write(results, stream, terminal.show_tracklist)


def write_jsonl(results: Iterable[Result], stream: TextIO) -> None:
    for result in results:
        print(json.dumps(result.to_dict()), file=stream, flush=True)


def result_schema() -> dict[str, Any]:
    """The JSON Schema of one line that `write_jsonl` writes."""
    schema: dict[str, Any] = json.loads((files(__package__) / "result.schema.json").read_bytes())
    return schema


def write_labels(results: Iterable[Result], stream: TextIO) -> None:
    """An Audacity label track: start, end and text, between tabs.

    A label track belongs to one file, so in a batch each label also names its query.
    """
    batch = list(results)
    for result in batch:
        prefix = f"{PurePath(result.query).name}: " if len(batch) > 1 else ""
        every = ((run, match) for match in result.matches for run in passages(match.segments))
        for run, match in sorted(every, key=lambda pair: pair[0].start):
            claim = f"{relation(match, run.kind)} {PurePath(match.track).name}"
            text = plain(prefix + ", ".join([claim, *alterations(run.outline)]))
            print(f"{run.start:.6f}", f"{run.end:.6f}", text, sep="\t", file=stream)


def _write_cue_page(
    results: Iterable[Result], stream: TextIO, timecode_of: TimecodeOf, full_paths: bool
) -> None:
    from shingle.reports.pages.cuesheet import cuesheet_page

    stream.write(cuesheet_page(results, timecode_of, full_paths=full_paths))
