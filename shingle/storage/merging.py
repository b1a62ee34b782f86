"""Copy the tracks of one catalogue into another, without their audio."""

import heapq
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.storage import calibration, labels, stored_settings, upkeep
from shingle.storage.database import Database
from shingle.storage.gathering import gathered
from shingle.storage.parts import Parts
from shingle.storage.places import Stamp
from shingle.storage.records import LFCC, PCP, Analysis, Records
from shingle_index.regrouping import by_track

COMMIT_SECONDS_OF_AUDIO = 3600
# Planes come from one seed, but another machine may round them differently.
PLANE_TOLERANCE = 0.01


@dataclass
class MergeSummary:
    added: int = 0
    known: int = 0  # tracks that both had; their paths and labels are pooled
    outdated: int = 0  # left out, since the target has later contents under all their paths
    conflicts: dict[str, str] = field(default_factory=dict)  # by path: labels that were not taken


@dataclass(frozen=True)
class _Arrival:
    record: Track
    stamps: dict[str, Stamp]  # by path
    analysis: Analysis
    now: dict[str, Stamp | None] = field(default_factory=dict)  # of the files at disputed paths
    least_id: int = 0


def merge(target: Parts, source: Parts, scratch: Path | None = None) -> MergeSummary:
    """Each track is committed whole, and merging again adds only what is missing.

    A source in shards is first copied to this machine, into `scratch` or a temporary folder.
    """
    _check_compatible(target, source)
    if not isinstance(target, Database) and not any(target.read_each(len)):
        # Shards are to judge as the catalogue that is split did.
        calibration.store(target, source.read_part(0, Records.calibration))
    summary = MergeSummary()
    with gathered(source, scratch) as databases, ExitStack() as stack:
        parts = [stack.enter_context(database.read()) for database in databases]
        batch: list[_Arrival] = []
        streams = [stack.enter_context(closing(_arrivals(theirs))) for theirs in parts]
        for _, arrival in heapq.merge(*streams, key=itemgetter(0)):
            batch.append(arrival)
            if sum(arrival.record.seconds for arrival in batch) >= COMMIT_SECONDS_OF_AUDIO:
                _commit(target, batch, summary)
                batch = []
        _commit(target, batch, summary)
        for theirs in parts:
            for record in theirs.shelf.records():
                shelved = record, theirs.shelf.signs(record.sha256)
                target.write_each(_shelve, [(target.home(record.sha256), shelved)])
    summary.conflicts = labels.reunite(target) | summary.conflicts
    return summary


@contextmanager
def as_one(parts: Parts, scratch: Path | None = None) -> Iterator[Database]:
    """A folder as it is. Shards are joined meanwhile, in a temporary folder or a new `scratch`."""
    if isinstance(parts, Database):
        yield parts
        return
    folder = scratch or Path(mkdtemp(prefix="shingle-"))
    try:
        with closing(Database(folder, create=True, settings=parts.settings)) as database:
            calibration.store(database, parts.read_part(0, Records.calibration))
            merge(database, parts, folder)
            yield database
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _arrivals(theirs: Records) -> Generator[tuple[int, _Arrival], None, None]:
    """By their ids, in order."""
    with by_track(theirs.transaction, LFCC) as lfcc, by_track(theirs.transaction, PCP) as pcp:
        for track, record in theirs.tracks():
            spaces = lfcc[track], pcp[track]
            analysis = Analysis(record.seconds, theirs.features(track), spaces, record.tags, [])
            if analysis.contents(track) != theirs.contents(record.sha256):
                raise CatalogueError(f"it is damaged: the track {record.path} has changed")
            yield track, _Arrival(record, theirs.stamps(record.paths), analysis)


def _shelve(records: Records, shelved: list[tuple[Track, bytes]]) -> None:
    for record, signs in shelved:
        records.shelve(record, signs)


def _check_compatible(target: Parts, source: Parts) -> None:
    difference = stored_settings.difference(
        *map(stored_settings.flat, (source.settings, target.settings))
    )
    if not difference and not all(
        np.allclose(ours.planes, theirs.planes, rtol=0, atol=PLANE_TOLERANCE)
        for ours, theirs in zip(target.hashers, source.hashers, strict=True)
    ):
        difference = "its hash planes differ"
    if difference:
        cause = f"it was made with other settings than {target.folder}: {difference}"
        raise CatalogueError(cause, source.folder)


def _commit(target: Parts, batch: Sequence[_Arrival], summary: MergeSummary) -> None:
    ours = upkeep.stamps(target, [path for arrival in batch for path in arrival.stamps])
    homes, homed = [target.home(arrival.record.sha256) for arrival in batch], []
    for arrival, home, least_id in zip(batch, homes, target.least_ids(homes), strict=True):
        now = {path: Stamp.at(path) for path in arrival.stamps if ours[path]}
        # Its home decides for itself, within the commit.
        unopposed = {
            path: stamp
            for path, stamp in arrival.stamps.items()
            if all(
                _prevails(stamp, own, now[path]) for part, own in ours[path].items() if part != home
            )
        }
        homed.append((home, replace(arrival, stamps=unopposed, now=now, least_id=least_id)))
    for part in target.write_each(_store_all, homed):
        summary.added += part.added
        summary.known += part.known
        summary.outdated += part.outdated
        summary.conflicts |= part.conflicts
    upkeep.displace(target, {path: home for home, arrival in homed for path in arrival.stamps})


def _store_all(records: Records, batch: list[_Arrival]) -> MergeSummary:
    summary = MergeSummary()
    for arrival in batch:
        _store(records, arrival, summary)
    return summary


def _store(records: Records, arrival: _Arrival, summary: MergeSummary) -> None:
    theirs = arrival.record
    track = records.with_contents(theirs.sha256)
    stamps = {
        path: stamp
        for path, stamp in arrival.stamps.items()
        if not (known := records.at_path(path)) or _prevails(stamp, known[1], arrival.now.get(path))
    }
    if track is not None:
        summary.known += 1
    elif stamps:
        track = records.add(theirs.sha256, arrival.analysis, least_id=arrival.least_id)
        summary.added += 1
    else:
        summary.outdated += 1
        if theirs.is_labelled:
            records.shelve(theirs, arrival.analysis.features["signs"])
        return
    ours = records.track(track)
    if words := labels.clash(ours, theirs):
        summary.conflicts[theirs.path] = f"its {words} as in the source"
    labels.inherit(records, track, theirs)
    if not ours.facts:
        records.update(track, facts=theirs.facts, size_bytes=theirs.size_bytes)
    for path, stamp in stamps.items():
        records.link(path, stamp, track)


def _prevails(stamp: Stamp, other: Stamp, now: Stamp | None) -> bool:
    """Of two files under one path: the one that is there now, or else the later."""
    if now in (stamp, other):
        return now != other
    if stamp.changed_ns and other.changed_ns:  # a rename leaves the time of modification as it is
        return stamp.changed_ns > other.changed_ns
    return stamp.modified_ns > other.modified_ns
