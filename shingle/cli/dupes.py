"""The command that groups a catalogue's duplicates."""

import json
from dataclasses import asdict

import typer

import shingle
from shingle.cli.common import DEFAULT_CATALOGUE, Folder, progress_bar, say
from shingle.cli.upkeep import Listing
from shingle.reports.words import counted, plain
from shingle.results import Duplicate, DuplicateGroup, Relation
from shingle.units import clock

commands = typer.Typer()

WORDS: dict[Relation, str] = {
    "identical": "is the same file as",
    "encoding": "is another encoding of",
    "edit": "is an edit of",
    "contained": "is contained in",
}


@commands.command(epilog="Example: shingle dupes -c music.shingle --format jsonl")
def dupes(catalogue: Folder = DEFAULT_CATALOGUE, output_format: Listing = "table") -> None:
    """Group identical files, other encodings, edits and excerpts. Nothing is deleted."""
    with progress_bar("Comparing") as progress:
        groups = shingle.Catalogue(catalogue).dupes(progress=progress)
    for number, group in enumerate(groups, 1):
        if output_format == "jsonl":
            print(json.dumps(asdict(group)))
        else:
            _print_group(number, group)
    say(f"Found {counted(len(groups), 'group')} of duplicates.")


def _print_group(number: int, group: DuplicateGroup) -> None:
    files = [(track.seconds, path) for track in group.tracks for path in track.paths]
    places = {path: place for place, (_, path) in enumerate(files, 1)}
    print(f"Group {number}")
    for seconds, path in files:
        print(f"  [{places[path]}] {clock(seconds):>7}  {plain(path)}")
    for pair in group.pairs:
        claim = f"[{places[pair.track]}] {WORDS[pair.relation]} [{places[pair.other]}]"
        print(f"  {claim}{_evidence(pair)}")
    print()


def _evidence(pair: Duplicate) -> str:
    if not pair.segments:
        return ""
    main = max(pair.segments, key=lambda part: part.query_end - part.query_start)
    return (
        f": {clock(main.query_start)}-{clock(main.query_end)} is its"
        f" {clock(main.track_start)}-{clock(main.track_end)}; they share"
        f" {pair.track_coverage:.0%} and {pair.other_coverage:.0%}; likeness {pair.likeness:.2f}"
    )
