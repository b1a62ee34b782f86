"""The command line: a thin layer over `Catalogue`, with one handler for every error."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper

import typer

from shingle.cli import analysing, contents, dupes, live, searching, serving, upkeep
from shingle.cli.common import complain
from shingle.errors import ShingleError
from shingle.workers import ONE_THREAD

app = typer.Typer(
    name="shingle",
    help="Find which tracks an audio file copies, remixes or covers, where, and how altered.",
    epilog="Example: shingle index ~/Music && shingle query suspect.mp3",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (searching, live, contents, upkeep, dupes, analysing, serving):
    app.add_typer(module.commands)


def main() -> None:
    os.environ.update(ONE_THREAD)
    # Imports make many objects and no garbage. Searching them for cycles, while they load and
    # again at exit, is a tenth of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # names that are not UTF-8 are printed as they are
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app()
    except (ShingleError, OSError) as error:
        complain(str(error))
        sys.exit(1)
