"""Results for a terminal. They also read well at 80 columns, in a pipe, and without colour."""

from collections.abc import Callable, Iterable
from typing import TextIO

from rich.console import Console
from rich.text import Text

from shingle.reports import words
from shingle.reports.passages import first_second, found, passages
from shingle.reports.tracklists import UNIDENTIFIED, Entry, is_long, tracklist
from shingle.reports.words import plain, span
from shingle.results import Match, Result
from shingle.units import clock

BAR_CELLS = 50
COLOURS = {"copy": "red", "remix": "magenta", "cover": "cyan", "unrelated": "dim"}


def write(
    results: Iterable[Result], stream: TextIO, show: Callable[[Result, Console], None]
) -> None:
    """The console never reads text as markup, and never breaks a path across lines."""
    console = Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)
    for result in results:
        if not result.error:
            show(result, console)


def show(result: Result, console: Console) -> None:
    """Best first; or for a long query, its tracklist, and then the matches as they come."""
    matches = list(result.matches)
    if is_long(result):
        show_tracklist(result, console)
        matches.sort(key=first_second)
    else:
        _show_heading(result, console)
    if not found(result):
        console.print(f"  no match in the {clock(result.seconds)} of audio searched")
    for match in matches:
        _show_match(match, result.seconds, console)
    console.print()


def show_tracklist(result: Result, console: Console) -> None:
    _show_heading(result, console)
    entries, width = tracklist(result), len(clock(result.seconds))
    for number, entry in enumerate(entries, 1):
        style = COLOURS[entry.use.kind if entry.use else "unrelated"]
        times = f"{clock(entry.start):>{width}} - {clock(entry.end):>{width}}"
        console.print(Text.assemble(f"{number:4}. {times}  ", (plain(_played(entry)), style)))
    listed = {entry.use.match.track for entry in entries if entry.use}
    for match in sorted(found(result), key=first_second):
        if match.track not in listed:
            also = f"  also from {clock(first_second(match))}: {words.verdict(match)}"
            console.print(plain(also), style="dim")
    console.print()


def _played(entry: Entry) -> str:
    if not (use := entry.use):
        return f"({UNIDENTIFIED.lower()})"
    kind = "" if use.kind == "copy" else f"{use.kind} of "
    return kind + words.name(use.match)


def _show_heading(result: Result, console: Console) -> None:
    console.print(Text.assemble((plain(result.query), "bold"), f"  ({clock(result.seconds)})"))


def _show_match(match: Match, seconds: float, console: Console) -> None:
    colour = COLOURS[match.kind]
    console.print(f"  {plain(words.verdict(match))}", style=f"bold {colour}")
    for line in (match.track, *match.other_paths, *words.labels(match)):
        console.print(f"    {plain(line)}", style="dim")
    console.print(f"    {words.evidence(match)}", style="dim")
    if not match.segments:
        return
    console.print(
        Text.assemble("    0:00 ", (_bar(match, seconds, console), colour), f" {clock(seconds)}")
    )
    for passage in passages(match.segments):
        part = passage.outline
        here, there = span(part.query_start, part.query_end), span(part.track_start, part.track_end)
        remarks = words.remarks(passage, match)
        console.print(f"    {here:>11} is {there} of the track", *remarks, sep=", ")


def _bar(match: Match, seconds: float, console: Console) -> str:
    """The query from end to end, filled where it matches."""
    empty, full = "-#" if console.options.ascii_only else "·█"
    cells = [empty] * BAR_CELLS
    for segment in match.segments:
        first = min(round(BAR_CELLS * segment.query_start / seconds), BAR_CELLS - 1)
        count = max(min(round(BAR_CELLS * segment.query_end / seconds), BAR_CELLS) - first, 1)
        cells[first : first + count] = full * count
    return "".join(cells)
