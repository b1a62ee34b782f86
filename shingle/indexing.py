"""Bring a catalogue up to date with files. Only new contents are analysed."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from shingle.analysis import analyse
from shingle.database import Database
from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.records import SPACES, Analysis, Records, Stamp
from shingle.results import IndexSummary
from shingle.workers import run_each
from shingle_index import postings
from shingle_index.hashing import Postings

# A commit rewrites the index's root, so tracks share one; an interruption loses this much work.
COMMIT_SECONDS = 2.0
Progress = Callable[[int, int], None]  # files done, and files in all


@dataclass(frozen=True)
class Entry:
    """A path, and what it held when it was looked at."""

    path: str
    stamp: Stamp
    sha256: str


class Indexer:
    """One run of indexing. Each track is committed whole, or not at all."""

    def __init__(self, database: Database, progress: Progress | None = None) -> None:
        self._database = database
        self._progress = progress
        self._pending: list[tuple[Entry, Analysis | None]] = []
        self._committed_at = time.monotonic()
        self._again: list[str] = []
        self._done = self._total = 0
        self.summary = IndexSummary()

    def index_files(self, files: Sequence[str], *, jobs: int | None) -> None:
        self._again = list(dict.fromkeys(map(os.path.abspath, files)))
        self._total = len(self._again)
        first_round = True
        while self._again:
            paths, self._again = self._again, []
            entries = self._new_entries(paths, defer_twins=first_round)
            work = partial(_analyse_file, self._database.folder)
            for entry, answer in run_each(work, entries, jobs=jobs):
                if isinstance(answer, AudioError):
                    self._fail(entry.path, str(answer))
                else:
                    self.queue(entry, answer)
            self.commit()
            first_round = False

    def queue(self, entry: Entry, analysis: Analysis | None) -> None:
        """Without an analysis, the catalogue is expected to hold these contents already."""
        self._pending.append((entry, analysis))
        self._advance()
        if time.monotonic() - self._committed_at > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._pending:
            with self._database.write() as records:
                added = [new for pair in self._pending if (new := self._store(records, *pair))]
                for space in SPACES if added else ():
                    postings.append(records.transaction, space, [new[space] for new in added])
        self._pending, self._committed_at = [], time.monotonic()

    def _new_entries(self, paths: list[str], *, defer_twins: bool) -> Iterator[Entry]:
        """The files that need analysis. The others are settled on the way."""
        under_way = set()
        for path in paths:
            try:
                entry = self._changed_entry(path)
            except AudioError as error:
                self._fail(path, str(error))
                continue
            if entry is None:
                self.summary.unchanged += 1
                self._advance()
            elif self._is_known(entry):
                self.queue(entry, None)
            elif defer_twins and entry.sha256 in under_way:
                self._again.append(path)
            else:
                under_way.add(entry.sha256)
                yield entry

    def _changed_entry(self, path: str) -> Entry | None:
        with self._database.read() as records:
            known = records.at_path(path)
        with opened(path) as (file, status):
            stamp = Stamp(status.st_size, status.st_mtime_ns)
            if known and known[1] == stamp:
                return None
            return Entry(path, stamp, hashlib.file_digest(file, "sha256").hexdigest())

    def _is_known(self, entry: Entry) -> bool:
        with self._database.read() as records:
            return records.with_contents(entry.sha256) is not None

    def _store(self, records: Records, entry: Entry, analysis: Analysis | None) -> list[Postings]:
        """Record one file, and return the postings of its track if that is new."""
        summary, before = self.summary, records.at_path(entry.path)
        track = records.with_contents(entry.sha256)
        new: list[Postings] = []
        if track is not None:
            same = before is not None and before[0] == track
            summary.unchanged += same
            summary.linked += not same
        elif analysis:
            track, new = records.add(entry.sha256, analysis)
            summary.added += 1
            summary.replaced += before is not None
            summary.seconds += analysis.seconds
            if analysis.warnings:
                summary.warnings[entry.path] = analysis.warnings
        else:  # the track was removed since it was looked up
            self._again.append(entry.path)
            self._done -= 1
            return new
        records.link(entry.path, entry.stamp, track)
        for path in records.track(track).paths:
            if path != entry.path and Path(path).is_absolute() and not os.path.lexists(path):
                records.unlink(path)  # the file was moved
        return new

    def _fail(self, path: str, cause: str) -> None:
        self.summary.errors[path] = cause
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)


def _analyse_file(folder: Path, entry: Entry) -> Analysis:
    database = _worker_database(folder)
    return analyse(entry.path, database.settings, database.hashers)


_worker_database = cache(Database)
