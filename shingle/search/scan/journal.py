"""What scans have found so far, in a file beside the catalogue's own. Tracks go by their SHA-256.

It is no part of the catalogue: writing to it disturbs no reader, and deleting it costs only time.
"""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from shingle.errors import CatalogueError
from shingle.results import Kind, Segment

FILE_NAME = "scan.sqlite"
WAIT_SECONDS = 60  # for another scan's write
_TABLES = """
    CREATE TABLE IF NOT EXISTS answers (
        track TEXT, method TEXT, heard INTEGER, claims TEXT, PRIMARY KEY (track, method));
    CREATE TABLE IF NOT EXISTS listed (track TEXT PRIMARY KEY);
"""


class Claim(NamedTuple):
    """What one track's query said of another. The chance is that of this one query."""

    other: str
    kind: Kind
    samples_query: bool
    score: float
    false_alarm_chance: float
    segments: tuple[Segment, ...]


class Entry(NamedTuple):
    is_heard: bool
    claims: list[Claim]


class Journal:
    """`method` names all that an answer depends on, but for the catalogue's other tracks."""

    def __init__(self, connection: sqlite3.Connection, method: str, *, is_kept: bool) -> None:
        self._connection, self._method, self.is_kept = connection, method, is_kept
        connection.executescript(_TABLES)

    def entries(self) -> dict[str, Entry]:
        query = "SELECT track, heard, claims FROM answers WHERE method = ?"
        return {
            track: Entry(bool(heard), [_claim(row) for row in json.loads(claims)])
            for track, heard, claims in self._connection.execute(query, [self._method])
        }

    def put(self, track: str, entry: Entry) -> None:
        row = track, self._method, entry.is_heard, json.dumps(entry.claims, default=asdict)
        with self._connection:
            self._connection.execute("REPLACE INTO answers VALUES (?, ?, ?, ?)", row)

    def listed(self) -> set[str]:
        """The tracks that a finished scan has covered."""
        return {track for (track,) in self._connection.execute("SELECT track FROM listed")}

    def mark_listed(self, tracks: Collection[str]) -> None:
        with self._connection:
            self._connection.executemany("REPLACE INTO listed VALUES (?)", zip(tracks))

    def keep_only(self, tracks: Collection[str]) -> None:
        """A track that comes back has to be searched again, for those that came meanwhile."""
        for table in ("answers", "listed"):
            known = self._connection.execute(f"SELECT track FROM {table}").fetchall()
            with self._connection:
                gone = (row for row in known if row[0] not in tracks)
                self._connection.executemany(f"DELETE FROM {table} WHERE track = ?", gone)


@contextmanager
def opened(folder: Path, method: str) -> Iterator[Journal]:
    """For a user who may only read, it is a copy in memory."""
    file = folder / FILE_NAME
    is_kept = os.access(folder, os.W_OK) and (os.access(file, os.W_OK) or not file.exists())
    try:
        with closing(sqlite3.connect(file if is_kept else ":memory:", WAIT_SECONDS)) as connection:
            if not is_kept and os.access(file, os.R_OK):
                with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as stored:
                    stored.backup(connection)
            yield Journal(connection, method, is_kept=is_kept)
    except sqlite3.Error as error:
        cause = f"{FILE_NAME}: {error}; that file holds only earlier scans, and may be deleted"
        raise CatalogueError(cause, folder) from error


def _claim(row: list[object]) -> Claim:
    claim = Claim._make(row)
    return claim._replace(segments=tuple(Segment(**part) for part in claim.segments))  # type: ignore[arg-type]
