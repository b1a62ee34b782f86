"""Remove and label tracks, and compact or back up a catalogue."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from shingle.database import Database
from shingle.errors import CatalogueError, ShingleError
from shingle.records import IN_MEMORY, Records, compacted
from shingle.results import Label, Removal


def remove(
    database: Database, paths: Sequence[str], ids: Sequence[str], *, missing: bool, dry_run: bool
) -> Removal:
    """All in one commit. With `missing` and nothing named, every track is looked at."""
    # Looking for files can take minutes, so it is done before other writers are shut out.
    with database.read() as records:
        chosen, unmatched = _named(records, paths, ids, everything=missing and not (paths or ids))
        if missing:
            chosen = [path for path in chosen if is_gone(records, path)]
        owners = {known[0] for path in chosen if (known := records.at_path(path))}
        doomed = set(chosen)
        tracks = sum(doomed.issuperset(records.track(owner).paths) for owner in owners)
    if chosen and not dry_run:
        with database.write() as records:
            before = len(records)
            for path in chosen:
                records.unlink(path)
            tracks = before - len(records)
    return Removal(tuple(sorted(chosen)), tracks, tuple(unmatched))


def is_gone(records: Records, path: str) -> bool:
    """A file that is merely out of reach is not gone, nor is audio that was added from memory."""
    try:
        Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        known = records.at_path(path)
        return known is not None and known[1] != IN_MEMORY
    except (OSError, ValueError):
        pass
    return False


def label(database: Database, labels: Iterable[Label]) -> list[str]:
    """All in one commit. Returns the paths that are not in the catalogue."""
    unmatched = []
    with database.write() as records:
        for entry in labels:
            path = os.fspath(entry.path)
            if known := next(filter(None, map(records.at_path, _spellings(path))), None):
                records.label(known[0], entry.id, entry.metadata)
            else:
                unmatched.append(path)
    return unmatched


def compact(database: Database) -> int:
    """Returns the bytes freed."""
    with database.errors():
        before = database.store.size_bytes
        database.store.compact(compacted)
        return before - database.store.size_bytes


def back_up(database: Database, target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise ShingleError(f"a backup needs a new or empty folder, and {target} is neither")
    try:
        with database.errors():
            database.store.copy(target, compacted)
    except CatalogueError as error:
        raise ShingleError(f"cannot back up to {target}: {error.cause}") from error


def _named(
    records: Records, paths: Sequence[str], ids: Sequence[str], *, everything: bool
) -> tuple[list[str], list[str]]:
    """The indexed paths that paths, folders and ids name, and those of them that name none."""
    places = {spelling for path in paths for spelling in _spellings(path)}
    wanted_ids = set(ids)
    chosen: list[str] = []
    found_places: set[str] = set()
    found_ids: set[str | None] = set()
    for _, track in records.tracks():
        by_id = wanted_ids & {track.id, track.sha256}
        found_ids |= by_id
        for path in track.paths:
            folders = map(str, Path(path).parents) if Path(path).is_absolute() else ()
            by_place = places & {path, *folders}
            found_places |= by_place
            if everything or by_id or by_place:
                chosen.append(path)
    unmatched = [path for path in paths if found_places.isdisjoint(_spellings(path))]
    return chosen, [*unmatched, *(id for id in ids if id not in found_ids)]


def _spellings(path: str) -> list[str]:
    """As audio from memory is named, and as a file is. An empty path is not the current folder."""
    return [path, os.path.abspath(path)] if path else []  # noqa: PTH100
