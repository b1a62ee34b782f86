"""Commands that change or check what a catalogue already holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    FromList,
    Scheduler,
    ShardCount,
    check_shards,
    complain,
    inputs,
    say,
    tell_of_shelf,
)
from shingle.cli.sheets import read_labels
from shingle.reports.words import counted, plain
from shingle.results import Label

commands = typer.Typer()


@commands.command(epilog="Example: shingle remove --missing ~/Music --dry-run")
def remove(
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Indexed files, or their folders.")
    ] = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    from_list: FromList = None,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Your id of a track, or its SHA-256.")
    ] = None,
    missing: Annotated[
        bool, Option("--missing", help="Only files that are gone: of those named, or of all.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List them, and change nothing.")] = False,
    force: Annotated[
        bool, Option("--force", help="With --missing: though a disk may be unmounted.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Take tracks out of the catalogue, and list their paths. No audio file is touched."""
    if not (paths or from_list or ids or missing):
        raise typer.BadParameter("name a PATH, or use --from-list, --id or --missing")
    named = inputs(paths, from_list) if paths or from_list else []
    if from_list and not (named or ids):  # with --missing, naming nothing would mean everything
        raise shingle.ShingleError(f"the list {from_list} is empty")
    removal = shingle.Catalogue(catalogue, scheduler=scheduler).remove(
        *named, ids=ids or (), missing=missing, dry_run=dry_run, force=force
    )
    for path in removal.paths:
        print(plain(path))
    counts = f"{counted(len(removal.paths), 'path')} and {counted(removal.tracks, 'track')}"
    say(f"{'Would remove' if dry_run else 'Removed'} {counts}.")
    tell_of_shelf(removal.shelved)
    _refuse(removal.unmatched)


@commands.command(epilog="Example: shingle label song.flac --id T-1042 --set owner=archive")
def label(
    path: Annotated[str | None, Argument(metavar="[PATH]", help="An indexed file.")] = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    id: Annotated[str | None, Option("--id", metavar="ID", help="Your id for the track.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="An empty value clears it.")
    ] = None,
    from_csv: Annotated[
        Path | None, Option(metavar="FILE", help="Columns: path, id, and any metadata.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Give tracks your own id and metadata, which every match then carries."""
    if bool(path) == bool(from_csv) or bool(path) != (id is not None or bool(settings)):
        raise typer.BadParameter("name a PATH with --id or --set, or use --from-csv alone")
    pairs = [setting.partition("=") for setting in settings or ()]
    if not all(name and sign for name, sign, _ in pairs):
        raise typer.BadParameter("--set takes NAME=VALUE")
    metadata = {name: value for name, _, value in pairs}
    labels = read_labels(from_csv) if from_csv else [Label(path or "", id, metadata)]
    try:
        unmatched = shingle.Catalogue(catalogue, scheduler=scheduler).label(*labels)
    except shingle.LabelError as error:
        for conflict in error.conflicts:
            complain(conflict)
        say("Those labels are as they were, and all others are set.")
        _refuse(error.unmatched)
        raise typer.Exit(1) from error
    say(f"Labelled {counted(len(labels) - len(unmatched), 'file')}.")
    _refuse(unmatched)


@commands.command(epilog="Example: shingle merge -c all.shingle laptop.shingle studio.shingle")
def merge(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Other catalogues.")],
    catalogue: Folder = DEFAULT_CATALOGUE,
    scheduler: Scheduler = None,
    shards: ShardCount = None,
) -> None:
    """Add the tracks of other catalogues to this one, which is made if need be."""
    check_shards(shards, scheduler)
    # All are looked at first, so that a mistyped one changes nothing. One is open at a time.
    settings = [
        shingle.Catalogue(source, scheduler=scheduler).info().settings for source in sources
    ]
    opened = shingle.Catalogue(
        catalogue, create=True, settings=settings[0], scheduler=scheduler, shards=shards
    )
    for source in sources:
        summary = opened.merge(shingle.Catalogue(source, scheduler=scheduler))
        for path, conflict in summary.conflicts.items():
            complain(f"{source}: conflicting labels: {path}: {conflict}")
        outdated = f"; {summary.outdated:,} outdated" if summary.outdated else ""
        say(f"{source}: added {counted(summary.added, 'track')}; {summary.known:,} known{outdated}")
    say(f"The catalogue holds {counted(len(opened), 'track')}.")


@commands.command()
def compact(catalogue: Folder = DEFAULT_CATALOGUE, scheduler: Scheduler = None) -> None:
    """Give back the space of removed tracks. Others may read and write meanwhile."""
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    freed_bytes = max(opened.compact(), 0)
    say(f"Freed {freed_bytes / 1e6:,.1f} MB; {opened.info().size_bytes / 1e6:,.1f} MB remain.")


@commands.command(epilog="Example: shingle backup -c music.shingle /backups/music-monday")
def backup(
    target: Annotated[Path, Argument(metavar="TARGET", help="A new or empty folder.")],
    catalogue: Folder = DEFAULT_CATALOGUE,
    scheduler: Scheduler = None,
) -> None:
    """Verify the catalogue, and copy it as of one moment. Others may read and write meanwhile."""
    shingle.Catalogue(catalogue, scheduler=scheduler).backup(target)
    say(f"{target} holds {counted(len(shingle.Catalogue(target)), 'track')}.")


@commands.command()
def verify(catalogue: Folder = DEFAULT_CATALOGUE, scheduler: Scheduler = None) -> None:
    """Check every page, and the tracks, frames and postings against each other."""
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    faults = opened.verify()
    for fault in faults:
        print(plain(fault))
    if faults:
        raise shingle.CatalogueError(f"it is damaged: {counted(len(faults), 'fault')}", catalogue)
    say(f"The catalogue is sound, and holds {counted(len(opened), 'track')}.")


def _refuse(unmatched: Sequence[str]) -> None:
    for name in unmatched:
        complain(f"{name}: not in the catalogue")
    if unmatched:
        raise typer.Exit(1)
