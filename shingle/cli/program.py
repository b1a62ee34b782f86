"""The commands put together, with one handler for every error."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

import shingle
from shingle.cli import analysing, contents, dupes, live, scanning, searching, serving, upkeep
from shingle.cli.common import complain
from shingle.errors import ShingleError
from shingle.runtime.workers import ONE_THREAD

MODULES = searching, scanning, live, contents, upkeep, dupes, analysing, serving


def application(first_word: str = "") -> typer.Typer:
    """Typer builds all its commands before it runs one, so a named one comes with few others."""
    app = typer.Typer(
        name="shingle",
        help="Find which tracks an audio file copies, remixes or covers, where, and how altered.",
        epilog="Example: shingle index ~/Music && shingle query suspect.mp3",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_options,
    )
    for module in [
        module for module in MODULES if first_word in _names(module.commands)
    ] or MODULES:
        app.add_typer(module.commands)
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"shingle {shingle.__version__}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _names(commands: typer.Typer) -> list[str]:
    return [c.name or getattr(c.callback, "__name__", "") for c in commands.registered_commands]


def run() -> None:
    os.environ.update(ONE_THREAD)
    # Imports make many objects and no garbage. Searching them for cycles, while they load and
    # again at exit, is a tenth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # names that are not UTF-8 are printed as they are
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        application("".join(sys.argv[1:2]))()
    except (ShingleError, OSError) as error:
        complain(str(error))
        sys.exit(1)
