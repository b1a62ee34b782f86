"""Options and output that the commands share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer
from platformdirs import user_data_path
from typer import Argument, Option

from shingle.cli.output import replacing
from shingle.decoding import read_list
from shingle.reports.words import counted, plain

if TYPE_CHECKING:
    from shingle.storage.indexing import Progress

DEFAULT_CATALOGUE = user_data_path("shingle", appauthor=False) / "catalogue"

_parameters: ContextVar[dict[str, object]] = ContextVar("parameters")  # of the command under way


def _note(context: typer.Context, output: Path | None) -> Path | None:
    _parameters.set(context.params)  # which goes on filling as the rest are parsed
    return output


Folder = Annotated[
    Path,
    Option("--catalogue", "-c", envvar="SHINGLE_CATALOGUE", metavar="DIR", help="The catalogue."),
]
Paths = Annotated[
    list[str] | None,
    Argument(metavar="PATH", help="Files, or folders to search in depth.", show_default=False),
]
FromList = Annotated[
    Path | None,
    Option(metavar="FILE", help="One path a line, or an M3U playlist; - is standard input."),
]
Jobs = Annotated[int | None, Option(min=1, help="Worker processes; one a core by default.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work and hold shards."),
]
ShardCount = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Make a new catalogue in N shards, on the workers' disks."),
]
References = Annotated[
    Path | None,
    Option(metavar="DIR", help="Another catalogue, whose tracks the reranker compares with."),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write results to this file.", callback=_note),
]
ListingOrPage = Annotated[
    Literal["table", "jsonl", "html"], Option("--format", help="How to write it.")
]


def inputs(paths: list[str] | None, from_list: Path | None) -> list[str]:
    if not paths and not from_list:
        raise typer.BadParameter("name at least one PATH, or use --from-list")
    return [*(paths or ()), *(read_list(from_list) if from_list else ())]


def check_shards(shards: int | None, scheduler: str | None) -> None:
    if shards and not scheduler:
        raise typer.BadParameter("--shards needs --scheduler")


def destination(
    output: Path | None, encoding: str = "utf-8", *, inputs: Iterable[str | Path] = ()
) -> AbstractContextManager[TextIO]:
    """Where results go. The files that the command's other parameters name count as `inputs`."""
    if output is None:
        return nullcontext(sys.stdout)
    return replacing(output, encoding, spared=[*inputs, *_named_files()])


def _named_files() -> Iterator[str | Path]:
    for name, value in _parameters.get({}).items():
        # A word such as the `csv` of `--format` is not a path, and is harmless as one.
        values = value if isinstance(value, list | tuple) else [value]
        yield from (v for v in values if name != "output" and isinstance(v, str | Path))


def say(message: str) -> None:
    """Messages go to standard error, so that results can be piped."""
    print(plain(message), file=sys.stderr)


def complain(message: str) -> None:
    say(f"shingle: {message}")


def tell_of_shelf(tracks: int) -> None:
    if tracks:
        kept = f"The labels of {counted(tracks, 'track')} are kept until the recording returns"
        say(f"{kept}; 'list --shelved' shows them.")


@contextmanager
def progress_bar(label: str) -> Iterator["Progress | None"]:
    """Nothing is drawn unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    """Every column but the last is aligned right; the last may be long, and is never cut."""
    lines = [headings, *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(*map(str.rjust, line[:-1], widths), line[-1], sep="  ")
