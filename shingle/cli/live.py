"""The command that listens as audio arrives."""

import json
from dataclasses import asdict
from pathlib import PurePath
from typing import Annotated

import typer
from typer import Argument, Option

import shingle
from shingle.cli.common import DEFAULT_CATALOGUE, Folder, Scheduler
from shingle.cli.contents import Listing
from shingle.reports.words import alterations, plain
from shingle.results import Event
from shingle.units import clock

commands = typer.Typer()


@commands.command(epilog="Example: shingle monitor http://radio.example/live.mp3 --format jsonl")
def monitor(
    source: Annotated[str, Argument(help="A station's URL, a growing file, or - for a pipe.")],
    catalogue: Folder = DEFAULT_CATALOGUE,
    patience: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long to wait for more audio.")
    ] = 60,
    output_format: Listing = "table",
    scheduler: Scheduler = None,
) -> None:
    """Print an event when a track starts or stops playing in a live source."""
    from shingle.decoding.web import without_password

    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    events = opened.monitor(source, patience_seconds=patience)
    try:
        for event in events:
            print(
                json.dumps(asdict(event)) if output_format == "jsonl" else _line(event), flush=True
            )
    except shingle.AudioError as error:
        raise shingle.AudioError(f"{without_password(source)}: {error}") from None


def _line(event: Event) -> str:
    segment, starts = event.segment, event.event == "start"
    here = segment.query_start if starts else segment.query_end
    there = segment.track_start if starts else segment.track_end
    words = [f"{PurePath(event.track).name} at {clock(there)}", *alterations(segment)]
    day_and_time = event.time[:19].replace("T", " ")
    return plain(f"{day_and_time}  {clock(here):>8}  {event.event:<5}  {', '.join(words)}")
