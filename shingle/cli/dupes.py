"""The command that groups a catalogue's duplicates."""

import json
from contextlib import redirect_stdout
from dataclasses import asdict

import typer

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    ListingOrPage,
    Output,
    destination,
    progress_bar,
    say,
)
from shingle.reports.words import RELATIONS, counted, longest, plain
from shingle.results import Duplicate, DuplicateGroup
from shingle.units import clock

commands = typer.Typer()


@commands.command(epilog="Example: shingle dupes --format html --output dupes.html")
def dupes(
    catalogue: Folder = DEFAULT_CATALOGUE,
    output_format: ListingOrPage = "table",
    output: Output = None,
) -> None:
    """Group identical files, other encodings, edits and excerpts. Nothing is deleted."""
    opened = shingle.Catalogue(catalogue)
    with destination(output) as stream:
        with progress_bar("Comparing") as progress:
            groups = opened.dupes(progress=progress)
        with redirect_stdout(stream):
            if output_format == "html":
                from shingle.reports.pages.dupes import dupes_page

                print(dupes_page(groups, opened))
            elif output_format == "jsonl":
                for group in groups:
                    print(json.dumps(asdict(group)))
            else:
                for number, group in enumerate(groups, 1):
                    _print_group(number, group)
    say(f"Found {counted(len(groups), 'group')} of duplicates.")


def _print_group(number: int, group: DuplicateGroup) -> None:
    files = [(track.seconds, path) for track in group.tracks for path in track.paths]
    places = {path: place for place, (_, path) in enumerate(files, 1)}
    print(f"Group {number}")
    for seconds, path in files:
        print(f"  [{places[path]}] {clock(seconds):>7}  {plain(path)}")
    for pair in group.pairs:
        claim = f"[{places[pair.track]}] {RELATIONS[pair.relation]} [{places[pair.other]}]"
        print(f"  {claim}{_evidence(pair)}")
    print()


def _evidence(pair: Duplicate) -> str:
    if not pair.segments:
        return ""
    (main,) = longest(pair.segments, 1)
    return (
        f": {clock(main.query_start)}-{clock(main.query_end)} is its"
        f" {clock(main.track_start)}-{clock(main.track_end)}; they share"
        f" {pair.track_coverage:.0%} and {pair.other_coverage:.0%}; likeness {pair.likeness:.2f}"
    )
