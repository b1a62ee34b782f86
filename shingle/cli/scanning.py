"""The command that searches a catalogue against itself."""

from typing import Annotated

import typer
from typer import Option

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
from shingle.cli.searching import FullPaths, MinSeconds, ModeOption, checked_by
from shingle.reports import scans
from shingle.reports.formats import Listing, file_encoding, listing_format
from shingle.reports.words import counted
from shingle.settings import Options

commands = typer.Typer()


@commands.command(epilog="Example: shingle scan --min-seconds 5 --output scan.html")
def scan(
    catalogue: Folder = DEFAULT_CATALOGUE,
    new: Annotated[
        bool, Option("--new", help="Only pairs with a track that was added since the last scan.")
    ] = False,
    restart: Annotated[
        bool, Option("--restart", help="Forget earlier scans, and search every track again.")
    ] = False,
    mode: ModeOption = Options.mode,
    false_alarm_rate: Annotated[
        float | None,
        Option(
            metavar="P",
            callback=checked_by(lambda rate: Options(false_alarm_rate=rate)),
            help="The chance of a false pair in the whole scan; 0.001 by default.",
        ),
    ] = None,
    min_seconds: MinSeconds = Options.min_seconds,
    jobs: Jobs = None,
    output_format: Annotated[
        Listing | None, Option("--format", help="As the output's name implies, or a table.")
    ] = None,
    output: Output = None,
    full_paths: FullPaths = False,
    scheduler: Scheduler = None,
) -> None:
    """List the tracks that copy, sample or cover each other. An interrupted scan resumes."""
    chosen = listing_format(output_format, output)
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    with destination(output, file_encoding(chosen)) as stream:
        with progress_bar("Scanning") as progress:
            found = opened.scan(
                new=new, restart=restart, mode=mode, false_alarm_rate=false_alarm_rate,
                min_seconds=min_seconds, jobs=jobs, progress=progress,
            )  # fmt: skip
        if chosen == "html":
            from shingle.reports.pages.scan import scan_page

            stream.write(scan_page(found, opened, full_paths=full_paths, warn=_warn))
        else:
            writers = {"jsonl": scans.write_jsonl, "csv": scans.write_csv}
            writers.get(chosen, scans.write_table)(found, stream)
    for path, error in found.errors.items():
        complain(f"{path}: {error}")
    if found.unheard:
        tracks = f"{counted(len(found.unheard), 'track')}, such as {found.unheard[0]}"
        _warn(f"there is no audio for {tracks}; faint samples in them may be missed")
    if not found.is_kept:
        _warn("the catalogue's folder is read-only, so the next scan cannot build on this one")
    say(scans.summary(found))
    if found.errors:
        raise typer.Exit(1)


def _warn(warning: str) -> None:
    complain(f"warning: {warning}")
