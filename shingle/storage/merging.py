"""Copy the tracks of one catalogue into another, without their audio."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shingle.background.model import Thresholds
from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.storage import labels, stored_settings, upkeep
from shingle.storage.database import Database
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


def merge(target: Parts, source: Database) -> MergeSummary:
    """Each track is committed whole, and merging again adds only what is missing."""
    _check_compatible(target, source)
    if not isinstance(target, Database) and not any(target.read_each(len)):
        # Shards cannot be calibrated, and are to judge as the catalogue that is split did.
        calibration = source.read_part(0, Records.calibration)
        target.write_each(_put_calibration, [(part, calibration) for part in range(target.count)])
    summary = MergeSummary()
    with (
        source.read() as theirs,
        by_track(theirs.transaction, LFCC) as lfcc,
        by_track(theirs.transaction, PCP) as pcp,
    ):
        batch: list[_Arrival] = []
        for track, record in theirs.tracks():
            spaces = lfcc[track], pcp[track]
            analysis = Analysis(record.seconds, theirs.features(track), spaces, record.tags, [])
            if analysis.contents(track) != theirs.contents(record.sha256):
                raise CatalogueError(f"it is damaged: the track {record.path} has changed")
            batch.append(_Arrival(record, theirs.stamps(record.paths), analysis))
            if sum(arrival.record.seconds for arrival in batch) >= COMMIT_SECONDS_OF_AUDIO:
                _commit(target, batch, summary)
                batch = []
        _commit(target, batch, summary)
        for record in theirs.shelf.records():
            shelved = record, theirs.shelf.signs(record.sha256)
            target.write_each(_shelve, [(target.home(record.sha256), shelved)])
    summary.conflicts = labels.reunite(target) | summary.conflicts
    return summary


def _put_calibration(records: Records, calibrations: list[Thresholds | None]) -> None:
    records.put_calibration(*calibrations)


def _shelve(records: Records, shelved: list[tuple[Track, bytes]]) -> None:
    for record, signs in shelved:
        records.shelve(record, signs)


def _check_compatible(target: Parts, source: Database) -> None:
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
    homed = []
    for arrival in batch:
        home = target.home(arrival.record.sha256)
        now = {path: Stamp.at(path) for path in arrival.stamps if ours[path]}
        # Its home decides for itself, within the commit.
        unopposed = {
            path: stamp
            for path, stamp in arrival.stamps.items()
            if all(
                _prevails(stamp, own, now[path]) for part, own in ours[path].items() if part != home
            )
        }
        homed.append((home, replace(arrival, stamps=unopposed, now=now)))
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
        track = records.add(theirs.sha256, arrival.analysis)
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
