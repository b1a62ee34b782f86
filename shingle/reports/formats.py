"""Write a stream of results in the format asked for, each as soon as it is known."""

import csv
import json
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import PurePath
from typing import Any, Literal, TextIO

from shingle.reports.words import alterations, plain
from shingle.results import Result

Format = Literal["table", "jsonl", "csv", "labels", "html"]
Writer = Callable[[Iterable[Result], TextIO], None]


def write_table(results: Iterable[Result], stream: TextIO) -> None:
    from shingle.reports import terminal

    console = terminal.console_for(stream)
    for result in results:
        if not result.error:
            terminal.show(result, console)


def write_jsonl(results: Iterable[Result], stream: TextIO) -> None:
    for result in results:
        print(json.dumps(result.to_dict()), file=stream, flush=True)


def result_schema() -> dict[str, Any]:
    """The JSON Schema of one line that `write_jsonl` writes."""
    schema: dict[str, Any] = json.loads((files(__package__) / "result.schema.json").read_bytes())
    return schema


def write_csv(results: Iterable[Result], stream: TextIO) -> None:
    """A row for each segment. A query or match that has none still gets a row."""
    times = ["query_start", "query_end", "track_start", "track_end", "tempo", "pitch"]
    columns = ["query", "track", "kind", "score", *times, "title", "artist", "id", "error"]
    rows = csv.DictWriter(stream, columns, lineterminator="\n")
    rows.writeheader()
    for result in results:
        query = {"query": _cell(result.query), "error": _cell(result.error or "")}
        if not result.matches:
            rows.writerow(query)
        for match in result.matches:
            row = query | {"track": _cell(match.track), "kind": match.kind, "score": match.score}
            row |= {key: _cell(match.tags.get(key, "")) for key in ("title", "artist")}
            row["id"] = _cell(match.id or "")
            spans = [{name: getattr(part, name) for name in times} for part in match.segments]
            rows.writerows(row | span for span in spans or [{}])
        stream.flush()


def write_labels(results: Iterable[Result], stream: TextIO) -> None:
    """An Audacity label track: start, end and text, between tabs.

    A label track belongs to one file, so in a batch each label also names its query.
    """
    batch = list(results)
    for result in batch:
        prefix = f"{PurePath(result.query).name}: " if len(batch) > 1 else ""
        pairs = [(segment, match) for match in result.matches for segment in match.segments]
        for segment, match in sorted(pairs, key=lambda pair: pair[0].query_start):
            words = [f"{match.kind} of {PurePath(match.track).name}", *alterations(segment)]
            times = f"{segment.query_start:.6f}\t{segment.query_end:.6f}"
            print(times, plain(prefix + ", ".join(words)), sep="\t", file=stream)


def _cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    text = plain(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


# A page needs more than the results: see `shingle.reports.pages`.
WRITERS: dict[Format, Writer] = {
    "table": write_table,
    "jsonl": write_jsonl,
    "csv": write_csv,
    "labels": write_labels,
}
