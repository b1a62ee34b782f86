"""Copy the tracks of one catalogue into another, without their audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shingle.background.model import Thresholds
from shingle.errors import CatalogueError
from shingle.results import Track
from shingle.settings import first_difference
from shingle.storage import upkeep
from shingle.storage.database import Database
from shingle.storage.parts import Parts
from shingle.storage.records import LFCC, PCP, Analysis, Records, Stamp
from shingle_index.hashing import Postings
from shingle_index.regrouping import by_track

COMMIT_SECONDS_OF_AUDIO = 3600
# Planes come from one seed, but another machine may round them differently.
PLANE_TOLERANCE = 0.01


@dataclass
class MergeSummary:
    added: int = 0
    known: int = 0  # tracks that both had; their paths and labels are pooled
    outdated: int = 0  # left out, since the target has later contents under all their paths


@dataclass(frozen=True)
class _Arrival:
    record: Track
    stamps: dict[str, Stamp]  # by path
    analysis: Analysis


def merge(target: Parts, source: Database) -> MergeSummary:
    """Each track is committed whole, and merging again adds only what is missing."""
    _check_compatible(target, source)
    if not isinstance(target, Database) and not any(target.read_each(len)):
        # Shards cannot be calibrated, and are to judge as the catalogue that is split did.
        thresholds = source.read_part(0, Records.thresholds)
        target.write_each(_put_thresholds, [(part, thresholds) for part in range(target.count)])
    summary = MergeSummary()
    with (
        source.read() as theirs,
        by_track(theirs.transaction, LFCC) as lfcc,
        by_track(theirs.transaction, PCP) as pcp,
    ):
        batch: list[_Arrival] = []
        for track, record in theirs.tracks():
            stamps = {path: known[1] for path in record.paths if (known := theirs.at_path(path))}
            spaces = lfcc[track], pcp[track]
            analysis = Analysis(record.seconds, theirs.features(track), spaces, record.tags, [])
            batch.append(_Arrival(record, stamps, analysis))
            if sum(arrival.record.seconds for arrival in batch) >= COMMIT_SECONDS_OF_AUDIO:
                _commit(target, batch, summary)
                batch = []
        _commit(target, batch, summary)
    return summary


def _put_thresholds(records: Records, thresholds: list[Thresholds]) -> None:
    records.put_thresholds(*thresholds)


def _check_compatible(target: Parts, source: Database) -> None:
    difference = first_difference(source.settings, target.settings)
    if not difference and not all(
        np.allclose(ours.planes, theirs.planes, rtol=0, atol=PLANE_TOLERANCE)
        for ours, theirs in zip(target.hashers, source.hashers, strict=True)
    ):
        difference = "its hash planes differ"
    if difference:
        cause = f"it was made with other settings than {target.folder}: {difference}"
        raise CatalogueError(cause, source.folder)


def _commit(target: Parts, batch: Sequence[_Arrival], summary: MergeSummary) -> None:
    """Where a path is disputed, the later file wins."""
    ours = upkeep.stamps(target, [path for arrival in batch for path in arrival.stamps])
    homed = []
    for arrival in batch:
        home = target.home(arrival.record.sha256)
        # Its home decides for itself, within the commit.
        unopposed = {
            path: stamp
            for path, stamp in arrival.stamps.items()
            if all(_is_later(stamp, own) for part, own in ours[path].items() if part != home)
        }
        homed.append((home, replace(arrival, stamps=unopposed)))
    for part in target.write_each(_store_all, homed):
        summary.added += part.added
        summary.known += part.known
        summary.outdated += part.outdated
    upkeep.displace(target, {path: home for home, arrival in homed for path in arrival.stamps})


def _store_all(records: Records, batch: list[_Arrival]) -> MergeSummary:
    summary = MergeSummary()
    records.append([new for arrival in batch if (new := _store(records, arrival, summary))])
    return summary


def _store(records: Records, arrival: _Arrival, summary: MergeSummary) -> list[Postings]:
    """Returns the track's postings if it is new."""
    track = records.with_contents(arrival.record.sha256)
    new: list[Postings] = []
    stamps = {
        path: stamp
        for path, stamp in arrival.stamps.items()
        if not (known := records.at_path(path)) or _is_later(stamp, known[1])
    }
    if track is not None:
        summary.known += 1
    elif stamps:
        track, new = records.add(arrival.record.sha256, arrival.analysis)
        summary.added += 1
    else:
        summary.outdated += 1
        return new
    records.inherit_labels(track, arrival.record)
    for path, stamp in stamps.items():
        records.link(path, stamp, track)
    return new


def _is_later(stamp: Stamp, other: Stamp) -> bool:
    return stamp.modified_ns > other.modified_ns
