"""Bring a catalogue up to date with files. Only new contents are analysed."""

import hashlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from shingle.decoding.facts import FileFacts
from shingle.decoding.files import opened
from shingle.errors import AudioError
from shingle.results import IndexSummary, Track
from shingle.runtime.workers import run_each
from shingle.settings import Settings
from shingle.shingler.listening import Listening
from shingle.storage import labels, places, sameness
from shingle.storage.analysis import analyse
from shingle.storage.parts import Parts
from shingle.storage.places import IN_MEMORY, Stamp
from shingle.storage.records import Analysis, Records
from shingle.storage.upkeep import displace, stamps
from shingle_index.hashing import Hasher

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
    is_replacement: bool = False  # the path is indexed already
    is_known: bool = False  # so are these contents, and only their description may be wanted
    former_paths: tuple[str, ...] = ()  # where they are indexed, and have moved from
    is_first: bool = False  # none of their other files is at hand
    least_id: int = 0  # if they become a new track

    def __fspath__(self) -> str:
        return self.path


class Description(NamedTuple):
    """What a file says of itself. Format 1 kept no facts, and misread some tags."""

    facts: FileFacts | None
    tags: dict[str, str]


Found = Analysis | Description | None  # the latter two of contents that are indexed already
Pending = tuple[Entry, Found]
Sound = tuple[bytes, FileFacts | None]  # a file's signs and facts
Runner = Callable[..., Iterable[tuple[Any, Any]]]  # as `run_each`


class Indexer:
    """One run of indexing. Each track is committed whole, or not at all."""

    def __init__(
        self, parts: Parts, progress: Progress | None = None, *, force: bool = False
    ) -> None:
        """With `force`, a damaged file replaces the good one that it was."""
        self._parts, self._force = parts, force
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
        self._again = list(dict.fromkeys(map(places.absolute, files)))
        self._total = len(self._again)
        work = partial(_read_file, self._parts.settings, self._parts.hashers)
        first_round, shelved = True, len(labels.shelved(self._parts))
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
        self.summary.shelved = max(len(labels.shelved(self._parts)) - shelved, 0)

    def queue(self, entry: Entry, found: Found) -> None:
        if entry.is_replacement and not self._force and self._spoils(entry, found):
            cause = "it is cut short or damaged, so the track that it was is kept"
            self._fail(entry.path, f"{cause}; --force replaces it")
            return
        self._pending.append((entry, found))
        self._advance()
        if time.monotonic() - self._committed_at > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        parts = self._parts
        homes = [parts.home(entry.sha256) for entry, _ in self._pending]
        placed = zip(homes, parts.least_ids(homes), self._pending, strict=True)
        homed = [(home, (replace(e, least_id=id), found)) for home, id, (e, found) in placed]
        outcomes = dict(pair for part in parts.write_each(_store_all, homed) for pair in part)
        linked = {e.path: home for home, (e, _) in homed if outcomes[e.path] != "removed"}
        for path in displace(parts, linked):
            if outcomes[path] == "added":
                outcomes[path] = "replaced"
        for entry, found in self._pending:
            self._count(entry.path, found, outcomes[entry.path])
        for path, conflict in labels.reunite(parts).items():
            self.summary.warnings.setdefault(path, []).append(conflict)
        self._pending, self._committed_at = [], time.monotonic()

    def _spoils(self, entry: Entry, found: Found) -> bool:
        new: Sound | None
        if isinstance(found, Analysis):
            new = found.features["signs"], found.facts
        else:
            new = self._parts.read_part(self._parts.home(entry.sha256), _sound_of, entry.sha256)
        olds = filter(None, self._parts.read_each(_sound_at, entry.path))
        return new is not None and any(_is_remnant(new, old) for old in olds)

    def _new_entries(self, paths: list[str], *, defer_twins: bool) -> Iterator[Entry]:
        """The files that need decoding. The others are settled on the way."""
        under_way = set()
        for entry in self._changed_entries(paths):
            home = self._parts.home(entry.sha256)
            known = self._parts.read_part(home, _known, entry.sha256)
            if known and known[0].facts:
                self.queue(_with_history(entry, known[1]), None)
            elif known:
                yield _with_history(entry, known[1])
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

    def _count(self, path: str, found: Found, outcome: Outcome) -> None:
        summary = self.summary
        summary.unchanged += outcome == "unchanged"
        summary.linked += outcome == "linked"
        if isinstance(found, Analysis) and outcome in ("added", "replaced"):
            summary.added += 1
            summary.replaced += outcome == "replaced"
            summary.seconds += found.seconds
            if found.warnings:
                summary.warnings[path] = [*found.warnings]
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
        return Entry(path, stamp, hashlib.file_digest(file, "sha256").hexdigest(), bool(known))


def _known(records: Records, sha256: str) -> tuple[Track, dict[str, Stamp]] | None:
    if (track := records.with_contents(sha256)) is None:
        return None
    record = records.track(track)
    return record, records.stamps(record.paths)


def _with_history(entry: Entry, stamps: dict[str, Stamp]) -> Entry:
    """A path on a disk that is not mounted stays: the file in hand may be a mere copy."""
    gone = [path for path in stamps if stamps[path] != IN_MEMORY and places.is_gone(path)]
    former = [
        path for path in gone if stamps[path].is_of_file(entry.stamp) or places.has_left(path)
    ]
    return replace(
        entry, is_known=True, former_paths=tuple(former), is_first=len(gone) == len(stamps)
    )


def _sound(records: Records, track: int | None) -> Sound | None:
    if track is None:
        return None
    return records.feature("signs", track), records.track(track).facts


def _sound_of(records: Records, sha256: str) -> Sound | None:
    return _sound(records, records.with_contents(sha256))


def _sound_at(records: Records, path: str) -> Sound | None:
    return _sound(records, known[0]) if (known := records.at_path(path)) else None


def _is_remnant(new: Sound, old: Sound) -> bool:
    """Whether a file is what is left of the one whose place it took."""
    (signs, facts), (old_signs, old_facts) = new, old
    ours, theirs = sameness.parse(signs), sameness.parse(old_signs)
    is_shorter = len(ours) < len(theirs) - sameness.SLACK_FRAMES
    if facts and facts.damaged:
        is_worse = is_shorter or not ((old_facts and old_facts.damaged) or signs == old_signs)
        return is_worse and sameness.likeness(ours, theirs) > sameness.NEAR_LIKENESS
    # A stream of lossy frames can be cut without a trace, but for the very frames that remain.
    is_lossy = facts is not None and not facts.lossless
    return is_shorter and is_lossy and sameness.starts(ours, theirs)


def _store_all(records: Records, pending: list[Pending]) -> list[tuple[str, Outcome]]:
    outcomes = [(entry.path, _store(records, entry, found)) for entry, found in pending]
    former = {path for entry, _ in pending for path in entry.former_paths}
    labels.unlink(records, sorted(former - {entry.path for entry, _ in pending}))
    return outcomes


def _store(records: Records, entry: Entry, found: Found) -> Outcome:
    before, track = records.at_path(entry.path), records.with_contents(entry.sha256)
    outcome: Outcome
    if track is not None:
        outcome = "unchanged" if before and before[0] == track else "linked"
    elif isinstance(found, Analysis):
        track = records.add(entry.sha256, found, least_id=entry.least_id)
        outcome = "replaced" if before else "added"
    else:
        return "removed"
    if found and found.facts:
        records.update(track, facts=found.facts, tags=found.tags, size_bytes=entry.stamp.size_bytes)
    records.link(entry.path, entry.stamp, track, first=entry.is_first)
    return outcome


def _read_file(settings: Settings, hashers: list[Hasher], entry: Entry) -> Found:
    found: Found
    if entry.is_known:
        listening = Listening(entry.path, settings)
        deque(listening.samples(), maxlen=0)  # damage shows only in decoding
        found = Description(listening.recording.facts, listening.recording.tags)
    else:
        found = analyse(entry.path, settings, hashers)
    with opened(entry.path) as (_, status):
        if Stamp.of(status).portable != entry.stamp.portable:  # the hash would be of other audio
            raise AudioError("it changed while it was being read")
    return found
