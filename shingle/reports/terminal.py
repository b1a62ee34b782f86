"""Results for a terminal. They also read well at 80 columns, in a pipe, and without colour."""

from typing import TextIO

from rich.console import Console
from rich.text import Text

from shingle.reports.words import alterations, evidence, labels, plain, verdict
from shingle.results import Match, Result
from shingle.units import clock

BAR_CELLS = 50
COLOURS = {"copy": "red", "remix": "magenta", "cover": "cyan", "unrelated": "dim"}


def console_for(stream: TextIO) -> Console:
    """It never reads text as markup, and never breaks a path across lines."""
    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(result: Result, console: Console) -> None:
    console.print(Text.assemble((plain(result.query), "bold"), f"  ({clock(result.seconds)})"))
    if all(match.kind == "unrelated" for match in result.matches):
        console.print(f"  no match in the {clock(result.seconds)} of audio searched")
    for match in result.matches:
        _show_match(match, result.seconds, console)
    console.print()


def _show_match(match: Match, seconds: float, console: Console) -> None:
    colour = COLOURS[match.kind]
    console.print(f"  {plain(verdict(match))}", style=f"bold {colour}")
    for line in (match.track, *match.other_paths, *labels(match)):
        console.print(f"    {plain(line)}", style="dim")
    console.print(f"    {evidence(match)}", style="dim")
    if not match.segments:
        return
    console.print(
        Text.assemble("    0:00 ", (_bar(match, seconds, console), colour), f" {clock(seconds)}")
    )
    for segment in match.segments:
        here = f"{clock(segment.query_start)}-{clock(segment.query_end)}"
        there = f"{clock(segment.track_start)}-{clock(segment.track_end)}"
        console.print(f"    {here:>11} is {there} of the track", *alterations(segment), sep=", ")


def _bar(match: Match, seconds: float, console: Console) -> str:
    """The query from end to end, filled where it matches."""
    empty, full = "-#" if console.options.ascii_only else "·█"
    cells = [empty] * BAR_CELLS
    for segment in match.segments:
        first = min(round(BAR_CELLS * segment.query_start / seconds), BAR_CELLS - 1)
        count = max(min(round(BAR_CELLS * segment.query_end / seconds), BAR_CELLS) - first, 1)
        cells[first : first + count] = full * count
    return "".join(cells)
