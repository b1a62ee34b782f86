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
from shingle.records import Analysis, Records, Stamp
from shingle.results import IndexSummary
from shingle.settings import Settings
from shingle.upkeep import is_gone
from shingle.workers import run_each
from shingle_index.hashing import Hasher, Postings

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
                stored = [self._store(records, *pair) for pair in self._pending]
                records.append([new for new in stored if new])
                _forget_moved(records, [entry for entry, _ in self._pending])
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
            stamp = _stamp(status)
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
        return new

    def _fail(self, path: str, cause: str) -> None:
        self.summary.errors[path] = cause
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)


def _forget_moved(records: Records, entries: Sequence[Entry]) -> None:
    """Drop the paths from which these files have gone."""
    seen = {entry.path for entry in entries}
    for track in {records.with_contents(entry.sha256) for entry in entries}:
        for path in () if track is None else records.track(track).paths:
            if path not in seen and is_gone(records, path):
                records.unlink(path)


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns)


def _analyse_file(folder: Path, entry: Entry) -> Analysis:
    analysis = analyse(entry.path, *_recipe(folder))
    with opened(entry.path) as (_, status):
        if _stamp(status) != entry.stamp:  # the hash would stand for other audio
            raise AudioError("it changed while it was being read")
    return analysis


@cache
def _recipe(folder: Path) -> tuple[Settings, list[Hasher]]:
    database = Database(folder)
    return database.settings, database.hashers
