"""Bring a catalogue up to date with files. Only new contents are analysed."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.results import IndexSummary
from shingle.runtime.workers import run_each
from shingle.settings import Settings
from shingle.storage.analysis import analyse
from shingle.storage.parts import Parts
from shingle.storage.records import Analysis, Records, Stamp
from shingle.storage.upkeep import displace, is_file, is_gone, stamps
from shingle_index.hashing import Hasher, Postings

# A commit rewrites the index's root, so tracks share one; an interruption loses this much work.
COMMIT_SECONDS = 2.0
LOOKUP_PATHS = 1000  # asked about in one call, which may cross a network
Progress = Callable[[int, int], None]  # files done, and files in all
Outcome = Literal["added", "replaced", "linked", "unchanged", "removed"]


@dataclass(frozen=True)
class Entry:
    """A path, and what it held when it was looked at."""

    path: str
    stamp: Stamp
    sha256: str
    former_paths: tuple[str, ...] = ()  # where these contents are indexed, but are no more

    def __fspath__(self) -> str:
        return self.path


Pending = tuple[Entry, Analysis | None]
Runner = Callable[..., Iterable[tuple[Any, Any]]]  # as `run_each`


class Indexer:
    """One run of indexing. Each track is committed whole, or not at all."""

    def __init__(self, parts: Parts, progress: Progress | None = None) -> None:
        self._parts = parts
        self._progress = progress
        self._pending: list[Pending] = []
        self._committed_at = time.monotonic()
        self._again: list[str] = []
        self._done = self._total = 0
        self.summary = IndexSummary()

    def index_files(
        self, files: Sequence[str], *, jobs: int | None, runner: Runner | None = None
    ) -> None:
        """`runner` has the files analysed, by default in processes of this machine."""
        self._again = list(dict.fromkeys(map(os.path.abspath, files)))
        self._total = len(self._again)
        work = partial(_analyse_file, self._parts.settings, self._parts.hashers)
        first_round = True
        while self._again:
            paths, self._again = self._again, []
            entries = self._new_entries(paths, defer_twins=first_round)
            for entry, answer in (runner or run_each)(work, entries, jobs=jobs):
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
        parts = self._parts
        homed = [(parts.home(pending[0].sha256), pending) for pending in self._pending]
        outcomes = dict(pair for part in parts.write_each(_store_all, homed) for pair in part)
        linked = {e.path: home for home, (e, _) in homed if outcomes[e.path] != "removed"}
        for path in displace(parts, linked):
            if outcomes[path] == "added":
                outcomes[path] = "replaced"
        for entry, analysis in self._pending:
            self._count(entry.path, analysis, outcomes[entry.path])
        self._pending, self._committed_at = [], time.monotonic()

    def _new_entries(self, paths: list[str], *, defer_twins: bool) -> Iterator[Entry]:
        """The files that need analysis. The others are settled on the way."""
        under_way = set()
        for entry in self._changed_entries(paths):
            home = self._parts.home(entry.sha256)
            if (known := self._parts.read_part(home, _files_with, entry.sha256)) is not None:
                self.queue(replace(entry, former_paths=tuple(filter(is_gone, known))), None)
            elif defer_twins and entry.sha256 in under_way:
                self._again.append(entry.path)
            else:
                under_way.add(entry.sha256)
                yield entry

    def _changed_entries(self, paths: list[str]) -> Iterator[Entry]:
        for start in range(0, len(paths), LOOKUP_PATHS):
            known = stamps(self._parts, batch := paths[start : start + LOOKUP_PATHS])
            for path in batch:
                try:
                    entry = _entry_if_changed(path, list(known[path].values()))
                except AudioError as error:
                    self._fail(path, str(error))
                    continue
                if entry:
                    yield entry
                else:
                    self.summary.unchanged += 1
                    self._advance()

    def _count(self, path: str, analysis: Analysis | None, outcome: Outcome) -> None:
        summary = self.summary
        summary.unchanged += outcome == "unchanged"
        summary.linked += outcome == "linked"
        if analysis and outcome in ("added", "replaced"):
            summary.added += 1
            summary.replaced += outcome == "replaced"
            summary.seconds += analysis.seconds
            if analysis.warnings:
                summary.warnings[path] = analysis.warnings
        elif outcome == "removed":  # since it was looked up
            self._again.append(path)
            self._done -= 1

    def _fail(self, path: str, cause: str) -> None:
        self.summary.errors[path] = cause
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)


def _entry_if_changed(path: str, known: list[Stamp]) -> Entry | None:
    with opened(path) as (file, status):
        if known == [stamp := Stamp.of(status)]:
            return None
        return Entry(path, stamp, hashlib.file_digest(file, "sha256").hexdigest())


def _files_with(records: Records, sha256: str) -> list[str] | None:
    """None if these contents are new."""
    if (track := records.with_contents(sha256)) is None:
        return None
    return [path for path in records.track(track).paths if is_file(records, path)]


def _store_all(records: Records, pending: list[Pending]) -> list[tuple[str, Outcome]]:
    added: list[list[Postings]] = []
    outcomes = [
        (entry.path, _store(records, entry, analysis, added)) for entry, analysis in pending
    ]
    records.append(added)
    former = {path for entry, _ in pending for path in entry.former_paths}
    for path in former - {entry.path for entry, _ in pending}:
        records.unlink(path)
    return outcomes


def _store(
    records: Records, entry: Entry, analysis: Analysis | None, added: list[list[Postings]]
) -> Outcome:
    """Record one file. If its track is new, the postings join `added`."""
    before, track = records.at_path(entry.path), records.with_contents(entry.sha256)
    outcome: Outcome
    if track is not None:
        outcome = "unchanged" if before and before[0] == track else "linked"
    elif analysis:
        track, postings = records.add(entry.sha256, analysis)
        added.append(postings)
        outcome = "replaced" if before else "added"
    else:
        return "removed"
    records.link(entry.path, entry.stamp, track)
    return outcome


def _analyse_file(settings: Settings, hashers: list[Hasher], entry: Entry) -> Analysis:
    analysis = analyse(entry.path, settings, hashers)
    with opened(entry.path) as (_, status):
        if Stamp.of(status) != entry.stamp:  # the hash would stand for other audio
            raise AudioError("it changed while it was being read")
    return analysis
