"""Remove tracks, and compact a catalogue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from shingle.errors import ShingleError
from shingle.results import Removal, Track
from shingle.storage import labels, places
from shingle.storage.database import Database
from shingle.storage.parts import Parts
from shingle.storage.places import IN_MEMORY, Stamp, path_bytes
from shingle.storage.records import Records, compacted

Spellings = dict[str, list[str]]  # what each path that a user gave may be indexed as


def remove(
    parts: Parts,
    paths: Sequence[str],
    ids: Sequence[str],
    *,
    missing: bool,
    dry_run: bool,
    force: bool,
) -> Removal:
    """In one commit for each part. With `missing` and nothing named, every track is looked at.

    A file's absence is no request to drop its labels, so `missing` shelves them.
    """
    spellings = {path: places.spellings(path) for path in paths}
    named = parts.read_each(_named, spellings, ids, files_only=missing)
    # Looking for files can take minutes, so it is done before other writers are shut out.
    chosen = [
        (part, path)
        for part, (indexed, _) in enumerate(named)
        for path in indexed
        if not missing or places.is_gone(path)
    ]
    doomed = {path for _, path in chosen}
    if missing and doomed and not (force or dry_run):
        _refuse_missing_disk(parts, doomed)
    shelf = labels.shelved(parts)
    cleared = [] if missing else [r for r in shelf if not {r.id, r.sha256}.isdisjoint(ids)]
    tracks = sum(parts.read_each(_emptied, doomed))
    if not dry_run:
        parts.write_each(labels.unlink if missing else _forget, chosen)
        parts.write_each(labels.unshelve, [(parts.home(r.sha256), r) for r in cleared])
        labels.reunite(parts)
    found = {name for record in cleared for name in (record.id, record.sha256)}
    unmatched = [n for n in named[0][1] if all(n in rest for _, rest in named) and n not in found]
    shelved = max(len(labels.shelved(parts)) - len(shelf), 0)
    return Removal(tuple(sorted(doomed)), tracks, tuple(unmatched), shelved)


def track_at(records: Records, path: str) -> Track | None:
    return records.track(known[0]) if (known := records.at_path(path)) else None


def stamps(parts: Parts, paths: Sequence[str]) -> dict[str, dict[int, Stamp]]:
    """By path and part. A path is in two parts only if `displace` was interrupted."""
    found: dict[str, dict[int, Stamp]] = defaultdict(dict)
    for part, held in enumerate(parts.read_each(Records.stamps, paths)):
        for path, stamp in held.items():
            found[path][part] = stamp
    return found


def displace(parts: Parts, homes: Mapping[str, int]) -> list[str]:
    """Take paths that were just linked in their homes out of other parts, and return those."""
    if parts.count == 1:
        return []
    stale = [
        (part, path)
        for path, held in stamps(parts, list(homes)).items()
        for part in held
        if part != homes[path]
    ]
    parts.write_each(labels.unlink, stale)
    return [path for _, path in stale]


def compact(database: Database) -> int:
    """Returns the bytes freed."""
    with database.errors():
        before = database.store.size_bytes
        database.upgrade()
        database.store.compact(compacted)
        return before - database.store.size_bytes


def _refuse_missing_disk(parts: Parts, gone: set[str]) -> None:
    indexed = [path for part in parts.read_each(Records.paths) for path in part]
    if found := places.missing_disk(gone, indexed):
        folder, files = found
        raise ShingleError(
            f"nothing was removed: {files:,} files are missing from {folder}, as if its disk were "
            "not mounted. If they are gone for good, add --force (in Python, force=True)"
        )


def _named(
    records: Records, paths: Spellings, ids: Sequence[str], *, files_only: bool
) -> tuple[list[str], dict[str, None]]:
    """The indexed paths that paths, folders and ids name, and those of them that name none."""
    everything = files_only and not (paths or ids)
    spelt = {path_bytes(spelling) for spellings in paths.values() for spelling in spellings}
    wanted_ids = set(ids)
    chosen: list[str] = []
    found_places: set[bytes] = set()
    found_ids: set[str | None] = set()
    for _, track in records.tracks():
        by_id = wanted_ids & {track.id, track.sha256}
        found_ids |= by_id
        for path, stamp in records.stamps(track.paths).items():
            folders = map(str, Path(path).parents) if Path(path).is_absolute() else ()
            by_place = spelt.intersection(map(path_bytes, (path, *folders)))
            found_places |= by_place
            if (everything or by_id or by_place) and not (files_only and stamp == IN_MEMORY):
                chosen.append(path)
    unmatched = [path for path in paths if found_places.isdisjoint(map(path_bytes, paths[path]))]
    return chosen, dict.fromkeys([*unmatched, *(id for id in ids if id not in found_ids)])


def _emptied(records: Records, paths: set[str]) -> int:
    """How many tracks have no other paths than these."""
    owners = {known[0] for path in paths if (known := records.at_path(path))}
    return sum(paths.issuperset(records.track(owner).paths) for owner in owners)


def _forget(records: Records, paths: list[str]) -> None:
    labels.unlink(records, paths)
    records.drop_unlinked(keep_labels=False)
