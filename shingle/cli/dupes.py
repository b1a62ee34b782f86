"""The command that groups a catalogue's duplicates."""

from typing import Annotated, Literal

import typer

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    Jobs,
    Output,
    Scheduler,
    complain,
    destination,
    progress_bar,
    say,
)
from shingle.reports import duplicates
from shingle.reports.formats import Listing, file_encoding, listing_format
from shingle.reports.words import counted

commands = typer.Typer()


@commands.command(epilog="Example: shingle dupes --output dupes.html")
def dupes(
    catalogue: Folder = DEFAULT_CATALOGUE,
    output_format: Annotated[
        Literal[Listing, "redundant"] | None,
        typer.Option(
            "--format",
            help="As the output's name implies, or a table. redundant lists paths alone.",
        ),
    ] = None,
    output: Output = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Group identical files, encodings, edits and excerpts, and say which to keep.

    Nothing is deleted.
    """
    chosen = "table" if output_format == "redundant" else listing_format(output_format, output)
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    with destination(output, file_encoding(chosen)) as stream:
        with progress_bar("Comparing") as progress:
            groups = opened.dupes(jobs=jobs, progress=progress)
        if output_format == "redundant":
            for path in duplicates.write_redundant(groups, stream):
                complain(f"warning: not listed, since its name has a line break: {path}")
        elif chosen == "html":
            from shingle.reports.pages.dupes import dupes_page

            stream.write(dupes_page(groups, opened))
        else:
            writers = {"jsonl": duplicates.write_jsonl, "csv": duplicates.write_csv}
            writers.get(chosen, duplicates.write_table)(groups, stream)
    if missing := sum(not file.present for group in groups for file in group.files):
        gone = f"{counted(missing, 'file')} could not be read as indexed"
        complain(f"warning: {gone}; 'index' and 'remove --missing' bring the catalogue up to date")
    say(f"Found {counted(len(groups), 'group')} of duplicates. {duplicates.spare(groups)}")
