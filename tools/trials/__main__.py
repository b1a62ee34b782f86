"""Each trial prints what it counted, or raises at the first thing that goes wrong."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from shingle import Catalogue, Label
from shingle.decoding import read_list
from shingle.runtime.workers import ONE_THREAD
from tools.trials import crowd, damage, full_disk, kills, pages, planting, sameness, scanning
from tools.trials.material import write_tracks

app = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None, no_args_is_help=True)


@app.command("kills")
def run_kills(count: int = 200, seed: int = 0) -> None:
    """kill -9 at random moments of index, remove, merge and compact."""
    with _scratch() as root:
        _show(kills.run(root, kills=count, seed=seed))


@app.command("crowd")
def run_crowd(seconds: float = 300, pause_s: float = 0.3) -> None:
    """Four readers and two writers at once."""
    with _scratch() as root:
        _show(crowd.run(root, seconds=seconds, pause_s=pause_s))


@app.command("damage")
def run_damage(copies: int = 1000, seed: int = 0) -> None:
    """Index damaged copies of the fixtures, under caps on memory and time."""
    with _scratch() as root:
        _show(damage.run(root, copies=copies, seed=seed))


@app.command("full-disk")
def run_full_disk(small: Path) -> None:
    """Fill SMALL, an empty file system of about 4 MB, and try every write on it."""
    if not small.is_mount() or any(small.iterdir()):
        raise typer.BadParameter("it will be filled, so it must be an empty file system")
    with _scratch() as root:
        _show(full_disk.run(root, small))


@app.command("pages")
def run_pages(tracks: int = 5, seed: int = 0) -> None:
    """Overwrite each page of a catalogue in turn: with zeros, noise, and another page."""
    with _scratch() as root:
        songs = write_tracks(root / "songs", range(tracks), seconds=12)
        with Catalogue(root / "catalogue", create=True) as catalogue:
            catalogue.index(*songs, jobs=1)
            catalogue.label(*(Label(song, song.stem) for song in songs))
            catalogue.remove(songs.pop())
        _show(pages.run(root / "catalogue", songs, seed=seed, every_way=True))


@app.command("sameness")
def run_sameness(tracks: Path, voices: Path) -> None:
    """Which encodings of the listed TRACKS get their labels, and which mixes with VOICES do."""
    with _scratch() as root:
        _show(sameness.run(root, read_list(tracks), read_list(voices)))


@app.command("dupes")
def run_dupes(tracks: Path, voices: Path, count: int = 100, seed: int = 0) -> None:
    """Plant groups of duplicates, each of one of the listed TRACKS under some of the VOICES."""
    with _scratch() as root, Catalogue(root / "catalogue", create=True) as catalogue:
        planted = root / "planted"
        planting.plant(read_list(tracks), read_list(voices), planted, count=count, seed=seed)
        catalogue.index(planted, jobs=1)
        _show(planting.score(catalogue, planted))


@app.command("scan")
def run_scan(tracks: Path) -> None:
    """Scan the listed TRACKS, with their audio and without, and query each of them."""
    with _scratch() as root:
        _show(scanning.compare(read_list(tracks), root))


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="shingle-") as folder:
        yield Path(folder)


def _show(figures: object) -> None:
    print(json.dumps(figures, indent=1, sort_keys=True))


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    app()
