"""Check a catalogue's pages, and its tracks, paths, frames and postings against each other."""

import struct
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.storage.database import Database
from shingle.storage.records import FEATURES, SPACES, Records, features_crc
from shingle.storage.rows import SEALED_TABLES
from shingle_index import postings
from shingle_index.store import StoreError


def faults(database: Database) -> list[str]:
    """Each in a line; none if the catalogue is sound."""
    with database.errors():
        found = database.store.faults()
    if found:  # following a broken page could kill the process
        return found
    with database.read() as records:
        try:
            for fault in _record_faults(records):
                found.append(fault)
        except CatalogueError as error:
            found.append(error.cause)
        except (StoreError, ValueError, TypeError, KeyError, struct.error) as error:
            found.append(f"a record cannot be read: {error}")
    return found


def _record_faults(records: Records) -> Iterator[str]:
    for table in SEALED_TABLES:
        deque(records.rows.items(table), maxlen=0)  # reading a row checks it
    for shelved in records.shelf.records():
        if not records.shelf.has_sample(shelved.sha256, records.shelf.signs(shelved.sha256)):
            yield f"{shelved.path}: its shelved labels would not be found again"
    yield from postings.faults(records.transaction)
    sums = _posting_sums(records)
    paths = milliseconds = 0
    for track, record in records.tracks():
        slot = min(track, len(sums) - 1)
        for fault in _track_faults(records, track, record, int(sums[slot])):
            yield f"{record.path if record.paths else record.sha256}: {fault}"
        sums[slot] = 0
        paths += len(record.paths)
        milliseconds += round(1000 * record.seconds)
    if sums.any():
        yield "some postings belong to no track"
    for table, rows in {
        "paths": paths,
        **dict.fromkeys(["contents", *FEATURES], len(records)),
    }.items():
        if (found := records.transaction.count(table)) != rows:
            yield f"the table '{table}' has {found} records, and the tracks account for {rows}"
    if milliseconds != round(1000 * records.seconds):
        yield "the total length is not that of the tracks"


def _track_faults(records: Records, track: int, record: Track, postings_sum: int) -> Iterator[str]:
    if track >= records.next_id:
        yield "its number would be given out again"
    owners = {known[0] if (known := records.at_path(path)) else None for path in record.paths}
    if owners != {track}:
        yield "its paths do not lead to it"
    contents = records.contents(record.sha256)
    if contents is None or contents.track != track:
        yield "its hash does not lead to it"
        return
    try:
        if features_crc(features := records.features(track)) != contents.features_crc:
            yield "its frames have changed"
        elif records.format != 1 and not records.shelf.has_sample(record.sha256, features["signs"]):
            yield "its labels would not find its other files"
    except StoreError:
        yield "its frames are missing or unreadable"
    if postings_sum != contents.postings_sum:
        yield "its postings are missing or have changed"


def _posting_sums(records: Records) -> NDArray[np.uint64]:
    """By track. The last is for all numbers that were never given out."""
    sums = np.zeros(records.next_id + 1, np.uint64)
    for space in SPACES:
        for part in postings.scan(records.transaction, space):
            np.add.at(sums, np.minimum(part["track"], len(sums) - 1), postings.checksums(part))
    return sums
