"""Commands that look for matches."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Argument, Option

import shingle
from shingle.cli.common import (
    DEFAULT_CATALOGUE,
    Folder,
    FromList,
    Jobs,
    Paths,
    References,
    complain,
    inputs,
    say,
)
from shingle.reports.formats import WRITERS, Format
from shingle.reports.words import counted
from shingle.results import Result
from shingle.settings import Mode, Options, Rerank, Search

commands = typer.Typer()

ModeOption = Annotated[Mode, Option(help="auto finds every kind; the others skip work.")]
FormatOption = Annotated[Format, Option("--format", help="How results are written.")]
OutputOption = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write results to this file.")
]
NearestOption = Annotated[
    int, Option(min=0, metavar="N", help="Fill each list to N with tracks that did not match.")
]
RerankOption = Annotated[Rerank, Option(help="How hubs are taken out of track distances.")]


@commands.command(epilog="Example: shingle query -c music.shingle clip.mp3 --format jsonl")
def query(
    paths: Paths = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    from_list: FromList = None,
    jobs: Jobs = None,
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    output_format: FormatOption = "table",
    output: OutputOption = None,
    search: Annotated[Search, Option(help="exact compares with every track.")] = Options.search,
    rerank: RerankOption = Options.rerank,
    references: References = None,
) -> None:
    """Find the tracks that each file copies, remixes or covers."""
    named = inputs(paths, from_list)
    results = shingle.Catalogue(catalogue, references=references).query_many(
        named, jobs=jobs, mode=mode, search=search, rerank=rerank, nearest=nearest
    )
    _report(results, output_format, output)


@commands.command(epilog="Example: shingle compare suspect.mp3 original.flac")
def compare(
    suspect: Annotated[str, Argument(metavar="A", help="The file in question.")],
    original: Annotated[str, Argument(metavar="B", help="The file that it may come from.")],
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    output_format: FormatOption = "table",
    output: OutputOption = None,
) -> None:
    """Find whether A copies, remixes or covers B. No catalogue is needed."""
    try:
        result = shingle.compare(suspect, original, mode=mode, nearest=nearest)
    except shingle.AudioError as error:
        result = Result(suspect, error=str(error))
    _report([result], output_format, output)


@commands.command()
def demo() -> None:
    """Index six short pieces that come with Shingle, and examine five suspect files."""
    with (
        as_file(files("shingle.fixtures") / "__init__.py") as package,
        TemporaryDirectory(prefix="shingle-", ignore_cleanup_errors=True) as folder,
    ):
        catalogue = shingle.Catalogue(folder, create=True)
        summary = catalogue.index(package.parent / "catalogue")
        say(f"Indexed {counted(summary.added, 'track')} from {package.parent / 'catalogue'}")
        suspects = sorted((package.parent / "suspects").iterdir())
        results = (replace(catalogue.query(path), query=path.name) for path in suspects)
        _report(results, "table", None)


def _report(results: Iterable[Result], output_format: Format, output: Path | None) -> None:
    """Write the results, and exit with 1 if any input failed."""
    errors = []

    def announced() -> Iterator[Result]:
        for result in results:
            for warning in result.warnings:
                complain(f"{result.query}: warning: {warning}")
            if result.error:
                complain(f"{result.query}: {result.error}")
                errors.append(result.error)
            yield result

    # Without a byte-order mark, spreadsheets read a CSV file in a legacy encoding.
    encoding = "utf-8-sig" if output_format == "csv" else "utf-8"
    with (
        output.open("w", encoding=encoding, errors="surrogateescape")
        if output
        else nullcontext(sys.stdout)
    ) as stream:
        WRITERS[output_format](announced(), stream)
    if errors:
        raise typer.Exit(1)
