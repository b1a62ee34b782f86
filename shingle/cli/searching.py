"""Commands that look for matches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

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
from shingle.reports.formats import Format, chosen_format, file_encoding, writer
from shingle.reports.timecodes import Timecode, frame_rate, start_parts
from shingle.reports.words import counted
from shingle.results import Result
from shingle.settings import Mode, Options, Rerank, Search

commands = typer.Typer()


def checked_by(check: Callable[[Any], object]) -> Callable[[Any], Any]:
    """An option's callback, so that a wrong value is refused before any search."""

    def callback(value: Any) -> Any:
        try:
            if value is not None:
                check(value)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from error
        return value

    return callback


ModeOption = Annotated[Mode, Option(help="auto finds every kind; the others skip work.")]
FormatOption = Annotated[
    Format | None,
    Option("--format", help="How results are written: as the output's name implies, or a table."),
]
NearestOption = Annotated[
    int, Option(min=0, metavar="N", help="Fill each list to N with tracks that did not match.")
]
RerankOption = Annotated[Rerank, Option(help="How hubs are taken out of track distances.")]
FalseAlarmRate = Annotated[
    float | None,
    Option(
        metavar="P",
        callback=checked_by(lambda rate: Options(false_alarm_rate=rate)),
        help="The share of unrelated queries that may get a match; 0.001 by default.",
    ),
]
MinSeconds = Annotated[
    float, Option(min=0, metavar="SECONDS", help="Leave out matches that are shorter in all.")
]
StartTimecode = Annotated[
    str | None,
    Option(
        "--timecode",
        metavar="HH:MM:SS:FF",
        callback=checked_by(start_parts),
        help="Where a cue sheet's times start, if not as the video says. ;FF is drop-frame.",
    ),
]
Fps = Annotated[
    str | None,
    Option(
        metavar="RATE",
        callback=checked_by(frame_rate),
        help="A cue sheet's frames a second, such as 25 or 29.97, if not the video's own.",
    ),
]
FullPaths = Annotated[
    bool, Option("--full-paths", help="Show whole paths on a page, which outsiders may read.")
]


@commands.command(epilog="Example: shingle query clip.mp3 -o report.html")
def query(
    paths: Paths = None,
    catalogue: Folder = DEFAULT_CATALOGUE,
    from_list: FromList = None,
    jobs: Jobs = None,
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    false_alarm_rate: FalseAlarmRate = None,
    min_seconds: MinSeconds = Options.min_seconds,
    output_format: FormatOption = None,
    output: Output = None,
    timecode: StartTimecode = None,
    fps: Fps = None,
    full_paths: FullPaths = False,
    search: Annotated[Search, Option(help="exact compares with every track.")] = Options.search,
    rerank: RerankOption = Options.rerank,
    references: References = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the tracks that each file copies, remixes or covers."""
    named = inputs(paths, from_list)
    report = _Report(output_format, output, named, timecode, fps, full_paths)
    opened = shingle.Catalogue(catalogue, references=references, scheduler=scheduler)
    options = Options(mode, search, rerank, nearest, false_alarm_rate, min_seconds)
    report.write(opened.query_many(named, jobs=jobs, **vars(options)), options, catalogue=opened)


@commands.command(epilog="Example: shingle compare suspect.mp3 original.flac")
def compare(
    suspect: Annotated[str, Argument(metavar="A", help="The file in question.")],
    original: Annotated[str, Argument(metavar="B", help="The file that it may come from.")],
    mode: ModeOption = Options.mode,
    nearest: NearestOption = Options.nearest,
    false_alarm_rate: FalseAlarmRate = None,
    min_seconds: MinSeconds = Options.min_seconds,
    output_format: FormatOption = None,
    output: Output = None,
    timecode: StartTimecode = None,
    fps: Fps = None,
    full_paths: FullPaths = False,
) -> None:
    """Find whether A copies, remixes or covers B. No catalogue is needed."""
    report = _Report(output_format, output, [suspect, original], timecode, fps, full_paths)
    options = Options(
        mode, nearest=nearest, false_alarm_rate=false_alarm_rate, min_seconds=min_seconds
    )

    def results() -> Iterator[Result]:  # lazily, so that a wrong output is refused first
        try:
            yield shingle.compare(suspect, original, **vars(options))
        except shingle.AudioError as error:
            yield Result(suspect, error=str(error))

    report.write(results(), options, original=original)


@commands.command(epilog="Example: shingle demo --output demo.html")
def demo(output_format: FormatOption = None, output: Output = None) -> None:
    """Index six short pieces that come with Shingle, and examine five suspect files."""
    with (
        as_file(files("shingle.fixtures") / "__init__.py") as package,
        TemporaryDirectory(prefix="shingle-", ignore_cleanup_errors=True) as folder,
        shingle.Catalogue(folder, create=True) as catalogue,
    ):
        summary = catalogue.index(package.parent / "catalogue")
        say(f"Indexed {counted(summary.added, 'track')} from {package.parent / 'catalogue'}")
        suspects = sorted((package.parent / "suspects").iterdir())
        report = _Report(output_format, output, suspects)
        results = map(catalogue.query, suspects)
        if report.format == "table":
            results = map(_by_file_name, results)
        report.write(results, Options(), catalogue=catalogue)


def _by_file_name(result: Result) -> Result:
    return replace(result, query=Path(result.query).name)


@dataclass
class _Report:
    """How and where the user wants the results."""

    asked_format: Format | None
    output: Path | None
    inputs: Sequence[str | Path]  # that the output must not replace
    start: str | None = None
    fps: str | None = None
    full_paths: bool = False

    def __post_init__(self) -> None:
        self.format = chosen_format(self.asked_format, self.output)
        if (self.start or self.fps) and not self.format.startswith("cuesheet"):
            raise typer.BadParameter("--timecode and --fps are for --format cuesheet")
        if self.start and self.fps:
            checked_by(partial(Timecode, self.start))(self.fps)

    def write(
        self,
        results: Iterable[Result],
        options: Options,
        *,
        catalogue: "shingle.Catalogue | None" = None,
        original: str | None = None,
    ) -> None:
        """Exits with 1 if any input failed. If all did, an earlier report is left as it was."""
        failures: list[bool] = []
        results = _announced(results, failures)
        replaces = self.output and self.output.is_file()
        with destination(self.output, file_encoding(self.format), inputs=self.inputs) as stream:
            if self.format == "html":
                from shingle.reports.pages.matches import matches_page

                page = matches_page(
                    results,
                    catalogue,
                    options=options,
                    original=original,
                    full_paths=self.full_paths,
                    warn=lambda warning: complain(f"warning: {warning}"),
                )
                stream.write(page)
            else:
                folder = self.output.parent if self.output else None
                writer(
                    self.format,
                    timecode_of=self._timecode,
                    folder=folder,
                    full_paths=self.full_paths,
                )(results, stream)
            if replaces and failures and all(failures):
                raise typer.Exit(1)
        if any(failures):
            raise typer.Exit(1)

    def _timecode(self, query: str) -> Timecode:
        try:
            return Timecode.of(query, self.start, self.fps)
        except ValueError as error:
            raise typer.BadParameter(f"{query}: {error}; give --timecode and --fps") from error


def _announced(results: Iterable[Result], failures: list[bool]) -> Iterator[Result]:
    for result in results:
        for warning in result.warnings:
            complain(f"{result.query}: warning: {warning}")
        if result.error:
            complain(f"{result.query}: {result.error}")
        failures.append(bool(result.error))
        yield result
