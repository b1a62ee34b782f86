"""Commands that look for matches."""

from collections.abc import Iterable, Iterator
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
    Output,
    Paths,
    References,
    Scheduler,
    complain,
    destination,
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
NearestOption = Annotated[
    int, Option(min=0, metavar="N", help="Fill each list to N with tracks that did not match.")
]
RerankOption = Annotated[Rerank, Option(help="How hubs are taken out of track distances.")]


@commands.command(epilog="Example: shingle query clip.mp3 --format html -o report.html")
def query(
    paths: Paths = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    from_list: FromList = None,
    jobs: Jobs = None,
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    output_format: FormatOption = "table",
    output: Output = None,
    search: Annotated[Search, Option(help="exact compares with every track.")] = Options.search,
    rerank: RerankOption = Options.rerank,
    references: References = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the tracks that each file copies, remixes or covers."""
    named = inputs(paths, from_list)
    opened = shingle.Catalogue(catalogue, references=references, scheduler=scheduler)
    options = Options(mode=mode, search=search, rerank=rerank, nearest=nearest)
    results = opened.query_many(named, jobs=jobs, **vars(options))
    _report(results, output_format, output, opened, options)


@commands.command(epilog="Example: shingle compare suspect.mp3 original.flac")
def compare(
    suspect: Annotated[str, Argument(metavar="A", help="The file in question.")],
    original: Annotated[str, Argument(metavar="B", help="The file that it may come from.")],
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    output_format: FormatOption = "table",
    output: Output = None,
) -> None:
    """Find whether A copies, remixes or covers B. No catalogue is needed."""
    try:
        result = shingle.compare(suspect, original, mode=mode, nearest=nearest)
    except shingle.AudioError as error:
        result = Result(suspect, error=str(error))
    _report([result], output_format, output, None, Options(mode=mode, nearest=nearest))


@commands.command(epilog="Example: shingle demo --format html --output demo.html")
def demo(output_format: FormatOption = "table", output: Output = None) -> None:
    """Index six short pieces that come with Shingle, and examine five suspect files."""
    with (
        as_file(files("shingle.fixtures") / "__init__.py") as package,
        TemporaryDirectory(prefix="shingle-", ignore_cleanup_errors=True) as folder,
    ):
        catalogue = shingle.Catalogue(folder, create=True)
        summary = catalogue.index(package.parent / "catalogue")
        say(f"Indexed {counted(summary.added, 'track')} from {package.parent / 'catalogue'}")
        suspects = sorted((package.parent / "suspects").iterdir())
        results = map(catalogue.query, suspects)
        if output_format == "table":
            results = map(_by_file_name, results)
        _report(results, output_format, output, catalogue, Options())


def _by_file_name(result: Result) -> Result:
    return replace(result, query=Path(result.query).name)


def _report(
    results: Iterable[Result],
    output_format: Format,
    output: Path | None,
    catalogue: "shingle.Catalogue | None",
    options: Options,
) -> None:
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
    with destination(output, encoding) as stream:
        if output_format == "html":
            from shingle.reports.pages.matches import matches_page

            stream.write(matches_page(announced(), catalogue, options=options))
        else:
            WRITERS[output_format](announced(), stream)
    if errors:
        raise typer.Exit(1)
