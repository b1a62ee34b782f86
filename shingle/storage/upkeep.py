"""Remove and label tracks, and compact or back up a catalogue."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from shingle.errors import CatalogueError, ShingleError
from shingle.results import Label, Removal, Track
from shingle.storage.database import Database
from shingle.storage.parts import Parts
from shingle.storage.records import IN_MEMORY, Records, Stamp, compacted

Spellings = dict[str, list[str]]  # what each path that a user gave may be indexed as


def remove(
    parts: Parts, paths: Sequence[str], ids: Sequence[str], *, missing: bool, dry_run: bool
) -> Removal:
    """In one commit for each part. With `missing` and nothing named, every track is looked at."""
    spellings = {path: _spellings(path) for path in paths}
    named = parts.read_each(_named, spellings, ids, files_only=missing)
    # Looking for files can take minutes, so it is done before other writers are shut out.
    chosen = [
        (part, path)
        for part, (indexed, _) in enumerate(named)
        for path in indexed
        if not missing or is_gone(path)
    ]
    doomed = {path for _, path in chosen}
    counts = parts.read_each(_emptied, doomed) if dry_run else parts.write_each(_unlink, chosen)
    unmatched = [name for name in named[0][1] if all(name in others for _, others in named[1:])]
    return Removal(tuple(sorted(doomed)), sum(counts), tuple(unmatched))


def is_gone(path: str) -> bool:
    """A file that is merely out of reach is not gone."""
    try:
        Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        pass
    return False


def is_file(records: Records, path: str) -> bool:
    """Whether the path is indexed, and not the name of audio that was added from memory."""
    return (known := records.at_path(path)) is not None and known[1] != IN_MEMORY


def track_at(records: Records, path: str) -> Track | None:
    return records.track(known[0]) if (known := records.at_path(path)) else None


def stamps(parts: Parts, paths: Sequence[str]) -> dict[str, dict[int, Stamp]]:
    """By path and part. A path is in two parts only if `displace` was interrupted."""
    found: dict[str, dict[int, Stamp]] = defaultdict(dict)
    for part, held in enumerate(parts.read_each(_stamps, paths)):
        for path, stamp in held.items():
            found[path][part] = stamp
    return found


def displace(parts: Parts, homes: Mapping[str, int]) -> list[str]:
    """Take paths that were just linked in their homes out of other parts, and return those.

    As within one part, their labels follow them.
    """
    if parts.count == 1:
        return []
    stale = [
        (part, path)
        for path, held in stamps(parts, list(homes)).items()
        for part in held
        if part != homes[path]
    ]
    heirs = [(homes[path], (path, parts.read_part(part, track_at, path))) for part, path in stale]
    parts.write_each(_inherit, heirs)
    parts.write_each(_unlink, stale)
    return [path for _, path in stale]


def label(parts: Parts, labels: Sequence[Label]) -> list[str]:
    """In one commit for each part. Returns the paths that are not in the catalogue."""
    spelt = [(_spellings(os.fspath(entry.path)), entry) for entry in labels]
    everywhere = [(part, item) for part in range(parts.count) for item in spelt]
    applied = zip(*parts.write_each(_label, everywhere), strict=True)
    return [os.fspath(e.path) for e, done in zip(labels, applied, strict=True) if not any(done)]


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
    records: Records, paths: Spellings, ids: Sequence[str], *, files_only: bool
) -> tuple[list[str], dict[str, None]]:
    """The indexed paths that paths, folders and ids name, and those of them that name none."""
    everything = files_only and not (paths or ids)
    places = {spelling for spellings in paths.values() for spelling in spellings}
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
            if (everything or by_id or by_place) and (not files_only or is_file(records, path)):
                chosen.append(path)
    unmatched = [path for path in paths if found_places.isdisjoint(paths[path])]
    return chosen, dict.fromkeys([*unmatched, *(id for id in ids if id not in found_ids)])


def _emptied(records: Records, paths: set[str]) -> int:
    """How many tracks have no other paths than these."""
    owners = {known[0] for path in paths if (known := records.at_path(path))}
    return sum(paths.issuperset(records.track(owner).paths) for owner in owners)


def _unlink(records: Records, paths: list[str]) -> int:
    """Returns how many tracks went with them."""
    before = len(records)
    for path in paths:
        records.unlink(path)
    return before - len(records)


def _stamps(records: Records, paths: Sequence[str]) -> dict[str, Stamp]:
    return {path: known[1] for path in paths if (known := records.at_path(path))}


def _inherit(records: Records, heirs: list[tuple[str, Track | None]]) -> None:
    for path, predecessor in heirs:
        if predecessor and (known := records.at_path(path)):
            records.inherit_labels(known[0], predecessor)


def _label(records: Records, labels: list[tuple[list[str], Label]]) -> list[bool]:
    applied = []
    for spellings, entry in labels:
        if known := next(filter(None, map(records.at_path, spellings)), None):
            records.label(known[0], entry.id, entry.metadata)
        applied.append(bool(known))
    return applied


def _spellings(path: str) -> list[str]:
    """As audio from memory is named, and as a file is. An empty path is not the current folder."""
    return [path, os.path.abspath(path)] if path else []  # noqa: PTH100
