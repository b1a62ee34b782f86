"""Commands that fill a catalogue and say what it holds."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

import typer
from typer import Option

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    FromList,
    Jobs,
    Paths,
    Scheduler,
    ShardCount,
    check_shards,
    complain,
    inputs,
    print_table,
    progress_bar,
    say,
    tell_of_shelf,
)
from shingle.reports.words import counted, plain, title
from shingle.results import IndexSummary, Track
from shingle.settings import PRESETS, Preset
from shingle.units import clock

commands = typer.Typer()

Listing = Annotated[Literal["table", "jsonl"], Option("--format", help="How to write it.")]


@commands.command(epilog="Example: shingle index -c music.shingle ~/Music")
def index(
    paths: Paths = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    from_list: FromList = None,
    jobs: Jobs = None,
    preset: Annotated[
        Preset | None,
        Option(help="The settings of a new catalogue; paper is the published method."),
    ] = None,
    scheduler: Scheduler = None,
    shards: ShardCount = None,
    force: Annotated[
        bool, Option("--force", help="Let a damaged file replace the good track that it was.")
    ] = False,
) -> None:
    """Add audio to a catalogue, which is made if need be. Unchanged files cost nothing."""
    named = inputs(paths, from_list)
    check_shards(shards, scheduler)
    with progress_bar("Indexing") as progress:
        opened = shingle.Catalogue(
            catalogue, create=True, settings=preset, scheduler=scheduler, shards=shards
        )
        summary = opened.index(*named, jobs=jobs, progress=progress, force=force)
    for path, warnings in summary.warnings.items():
        for warning in warnings:
            complain(f"{path}: warning: {warning}")
    for path, error in summary.errors.items():
        complain(f"{path}: {error}")
    say(f"{_summarised(summary)}. The catalogue holds {counted(len(opened), 'track')}.")
    tell_of_shelf(summary.shelved)
    if summary.errors:
        raise typer.Exit(1)


@commands.command("list")
def list_tracks(
    catalogue: Folder = DEFAULT_CATALOGUE,
    output_format: Listing = "table",
    scheduler: Scheduler = None,
    shelved: Annotated[
        bool, Option("--shelved", help="List the labels whose recording has no file now.")
    ] = False,
) -> None:
    """List the tracks, under every path that each is known by."""
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    tracks = opened.shelved() if shelved else opened.tracks()
    if output_format == "jsonl":
        for track in tracks:
            print(json.dumps({"track": track.path} | asdict(track)))
        return
    rows = [
        [clock(track.seconds), _described(path, track)] for track in tracks for path in track.paths
    ]
    print_table(["Length", "Track"], rows)


@commands.command()
def info(
    catalogue: Folder = DEFAULT_CATALOGUE,
    output_format: Listing = "table",
    scheduler: Scheduler = None,
) -> None:
    """Show a catalogue's size, settings and thresholds."""
    about = shingle.Catalogue(catalogue, scheduler=scheduler).info()
    if output_format == "jsonl":
        print(json.dumps(asdict(about)))
        return
    preset = next((name for name, known in PRESETS.items() if known == about.settings), "custom")
    lines = {
        "Catalogue": plain(about.folder),
        "Format": about.format,
        "Settings": preset,
        "Tracks": f"{about.tracks:,}",
        "Audio": clock(about.seconds),
        "On disk": f"{about.size_bytes / 1e6:,.1f} MB",
    }
    for name, gate in vars(about.thresholds).items():
        rate = f"a false-positive rate of {gate.false_positive_rate:g}"
        lines[name.upper()] = f"x_thresh {gate.x_thresh:.3f}, from {rate}"
    for number, shard in enumerate(about.shards):
        size = f"{counted(shard.tracks, 'track')}, {shard.size_bytes / 1e6:,.1f} MB"
        lines[f"Shard {number}"] = f"{size}, in {plain(shard.folder)}"
    for label, value in lines.items():
        print(f"{label:<10} {value}")


def _described(path: str, track: Track) -> str:
    notes = ", ".join(filter(None, [title(track.tags), track.id and f"id {track.id}"]))
    return f"{path}  ({notes})" if notes else path


def _summarised(summary: IndexSummary) -> str:
    others = {
        "of them changed since they were last indexed": summary.replaced,
        "moved or duplicated": summary.linked,
        "unchanged": summary.unchanged,
        "passed over as not audio": summary.passed_over,
        "failed": len(summary.errors),
    }
    added = f"Added {counted(summary.added, 'track')} ({clock(summary.seconds)} of audio)"
    return "; ".join([added, *(f"{count:,} {what}" for what, count in others.items() if count)])
