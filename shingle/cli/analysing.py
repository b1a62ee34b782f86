"""Commands about a catalogue's statistics: its background model, timbres and hubs."""

import json
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    Output,
    References,
    Scheduler,
    destination,
    print_table,
)
from shingle.cli.contents import Listing
from shingle.cli.searching import RerankOption
from shingle.reports.formats import chosen_format
from shingle.reports.hub_figures import hub_figures
from shingle.reports.words import counted, plain
from shingle.settings import TIMBRE_RERANK

if TYPE_CHECKING:
    from shingle.search.similarity import Hubs

commands = typer.Typer()


@commands.command(epilog="Example: shingle similar song.flac --nearest 5")
def similar(
    path: Annotated[str, Argument(help="An audio file.")],
    catalogue: Folder = DEFAULT_CATALOGUE,
    nearest: Annotated[int, Option(min=1, metavar="N", help="How many tracks to list.")] = 10,
    rerank: RerankOption = TIMBRE_RERANK,
    references: References = None,
    output_format: Listing = "table",
    scheduler: Scheduler = None,
) -> None:
    """Rank the tracks that sound like a file. This is timbre, and no claim of a copy."""
    opened = shingle.Catalogue(catalogue, references=references, scheduler=scheduler)
    try:
        found = opened.similar(path, count=nearest, rerank=rerank)
    except shingle.AudioError as error:
        raise shingle.AudioError(f"{path}: {error}") from error
    if output_format == "jsonl":
        print(json.dumps({"query": path, "matches": list(map(asdict, found))}))
    else:
        rows = [[f"{n.distance:.4g}", f"{n.reranked_distance:.4g}", n.track] for n in found]
        print_table(["Distance", "Reranked", "Track"], rows)


@commands.command(epilog="Example: shingle hubs --output hubs.html")
def hubs(
    catalogue: Folder = DEFAULT_CATALOGUE,
    references: References = None,
    output_format: Annotated[
        Literal["table", "jsonl", "html"] | None,
        Option("--format", help="How to write it: as the output's name implies, or a table."),
    ] = None,
    output: Output = None,
    scheduler: Scheduler = None,
) -> None:
    """Show which tracks are similar to everything or nothing, before and after each reranking."""
    opened = shingle.Catalogue(catalogue, references=references, scheduler=scheduler)
    name = chosen_format(output_format, output)
    with destination(output) as stream, redirect_stdout(stream):
        if name == "html":
            from shingle.reports.pages.hubs import hubs_page

            print(hubs_page(opened))
        else:
            _print_hubs(opened.hubs(), as_json=name == "jsonl")


def _print_hubs(found: "Hubs", *, as_json: bool) -> None:
    names, reports = found.tracks, found.reports
    if as_json:
        for method, report in reports.items():
            named = {"worst_hubs": [[names[track], count] for track, count in report.worst_hubs]}
            lonely = {"never_similar": [names[track] for track in report.never_similar]}
            print(json.dumps({"rerank": method} | asdict(report) | named | lonely))
        return
    rows = [[*values, figure.label] for figure, values in hub_figures(reports.values()).items()]
    print_table([*reports, counted(len(names), "track")], rows)
    for method, report in reports.items():
        print(f"\nWith --rerank {method}, the worst hubs and the never-similar tracks:")
        for track, count in [*report.worst_hubs, *((t, 0) for t in report.never_similar[:10])]:
            print(f"{count:5}  {plain(names[track])}")


@commands.command(epilog="Example: shingle calibrate --false-positive-rate 0.1")
def calibrate(
    catalogue: Folder = DEFAULT_CATALOGUE,
    false_positive_rate: Annotated[
        float | None,
        Option(min=1e-9, max=0.999, help="Per LFCC shingle and unrelated track; it sets x_thresh."),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Refit the background model to this catalogue's tracks, and show how well it fits."""
    opened = shingle.Catalogue(catalogue, scheduler=scheduler)
    fits = opened.calibrate(false_positive_rate=false_positive_rate)
    for space, fit in fits.items():
        gate, model = fit.gate, fit.gate.background
        print(f"{space}: x_thresh {gate.x_thresh:.3f} at a rate of {gate.false_positive_rate:g}")
        print(f"Mean distance {model.mean:.3f}, {model.degrees_of_freedom:.0f} degrees of freedom")
        print(
            f"From {fit.track_pairs:,} pairs of tracks; {fit.related_pairs:,} related ones left out"
        )
        rows = [
            [f"{model:.3%}", f"{found:.3%}", f"×{found / model:.2f}"]
            for model, found in fit.shares.items()
        ]
        print_table(["Predicted tail", "Found", "Ratio"], rows)
        print()
