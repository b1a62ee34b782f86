"""A user's labels belong to a recording: set them, and bring them to every file that holds it.

Nothing here overwrites one value with another unasked. Labels leave the shelf only after a track
has committed them, so an interruption between two shards can double them, but not lose them.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, groupby
from operator import itemgetter
from unicodedata import normalize

from shingle.errors import AudioError, LabelError
from shingle.results import Label, Track
from shingle.settings import Settings
from shingle.storage import places, sameness
from shingle.storage.database import Database
from shingle.storage.parts import Parts
from shingle.storage.places import IN_MEMORY, Stamp
from shingle.storage.records import Records

BATCH_RECORDINGS = 200  # whose signs are in memory at once
Values = dict[str | None, str]  # metadata by name, and the id under None
Conflicts = dict[str, str]  # by the path of the track that could not take some labels


@dataclass(frozen=True)
class _Holder:
    """A track, or a record on the shelf, which has no `stamps`."""

    record: Track
    signs: bytes
    stamps: dict[str, Stamp]

    @property
    def is_shelved(self) -> bool:
        return not self.stamps


def label(parts: Parts, labels: Sequence[Label]) -> list[str]:
    """In one commit for each part. Returns the paths that are not in the catalogue."""
    given = [os.fspath(entry.path) for entry in labels]
    indexed = _indexed_as(parts, given)
    requests = [
        (part, replace(entry, path=indexed[path]))
        for path, entry in zip(given, labels, strict=True)
        for part in range(parts.count)
        if path in indexed
    ]
    conflicts = [line for part in parts.write_each(_label, requests) for line in part]
    unmatched = [path for path in given if path not in indexed]
    if conflicts:
        raise LabelError(conflicts, unmatched)
    return unmatched


def shelved(parts: Parts) -> list[Track]:
    return [record for part in parts.read_each(_shelved) for record in part]


def clash(ours: Track, theirs: Track) -> str | None:
    """The labels to which the two give different values, in words."""
    own, other = _values(ours), _values(theirs)
    names = [name for name in own if other.get(name, own[name]) != own[name]]
    return ", ".join(f"{n or 'id'} is {own[n]!r}, not {other[n]!r}" for n in names) or None


def inherit(records: Records, track: int, donor: Track) -> None:
    """Give a track those of the donor's labels that it lacks."""
    _put_values(records, track, _values(donor) | _values(records.track(track)))


def reunite(parts: Parts) -> Conflicts:
    """Look for the twins of every pending recording, and pass labels on."""
    conflicts: Conflicts = {}
    while pending := [
        (part, sha256) for part, hashes in enumerate(parts.read_each(_pending)) for sha256 in hashes
    ]:
        moved: list[tuple[int, str]] = []
        parts.each(Database.upgrade)  # a shard that was not written yet has no samples
        if any(parts.read_each(Records.had_labels)):
            for start in range(0, len(pending), BATCH_RECORDINGS):
                hashes = [sha256 for _, sha256 in pending[start : start + BATCH_RECORDINGS]]
                moved += _pass_on(parts, _twins(parts, hashes), conflicts)
        parts.write_each(_settle, pending)
        parts.write_each(unlink, moved)  # which shelves them, for the next round to clear
    return conflicts


def unlink(records: Records, paths: list[str]) -> None:
    for path in paths:
        records.unlink(path)


def _twins(parts: Parts, hashes: list[str]) -> list[tuple[_Holder, list[_Holder]]]:
    """Each track that is the same recording as some labelled holder, with those donors."""
    arrivals = [holder for part in parts.read_each(_holders, hashes) for holder in part]
    heirs: dict[str, tuple[_Holder, list[_Holder]]] = {}
    for part in parts.read_each(_candidates, arrivals):
        for heir, donor in part:
            donors = heirs.setdefault(heir.record.sha256, (heir, []))[1]
            if donor not in donors and _is_same_recording(heir, donor, parts.settings):
                donors.append(donor)
    return list(heirs.values())


def _pass_on(
    parts: Parts, twins: list[tuple[_Holder, list[_Holder]]], conflicts: Conflicts
) -> list[tuple[int, str]]:
    """Returns the paths, each with its part, of the donors' files that turn out to have moved."""
    gifts = [
        (parts.home(heir.record.sha256), (heir.record.sha256, donor))
        for heir, donors in twins
        for donor in _choose(heir, donors, conflicts)
    ]
    given = [donor for part in parts.write_each(_give, gifts) for donor in part]
    for heir, donors in twins:
        for donor in donors:
            words = clash(heir.record, donor.record)
            if words and donor.is_shelved and donor not in given:
                source = f"the labels of {donor.record.path} stay on the shelf"
                conflicts.setdefault(heir.record.path, f"its {words}, so {source}")
    homed = [(parts.home(donor.record.sha256), donor) for donor in given]
    parts.write_each(unshelve, [(home, d.record) for home, d in homed if d.is_shelved])
    return [
        (home, path)
        for home, donor in homed
        for path, stamp in donor.stamps.items()
        if stamp != IN_MEMORY and places.has_left(path)
    ]


def _choose(heir: _Holder, donors: list[_Holder], conflicts: Conflicts) -> list[_Holder]:
    """The closest donors first. If two are as close and disagree, neither can be preferred."""
    ranked = sorted(((_closeness(heir, d), d) for d in donors), key=itemgetter(0), reverse=True)
    chosen: list[_Holder] = []
    for _, group in groupby(ranked, key=itemgetter(0)):
        fitting = [
            donor
            for _, donor in group
            if not any(clash(holder.record, donor.record) for holder in (heir, *chosen))
        ]
        for one, other in combinations((donor.record for donor in fitting), 2):
            if words := clash(one, other):
                both = f"{one.path} and {other.path}, whose labels differ: the first's {words}"
                conflicts[heir.record.path] = f"it is the same recording as {both}"
                return chosen
        chosen += fitting
    return chosen


def _closeness(heir: _Holder, donor: _Holder) -> tuple[bool, bool, float]:
    likeness = sameness.likeness(sameness.parse(heir.signs), sameness.parse(donor.signs))
    shares_path = not set(heir.record.paths).isdisjoint(donor.record.paths)
    return heir.record.sha256 == donor.record.sha256, shares_path, likeness


def _is_same_recording(heir: _Holder, donor: _Holder, settings: Settings) -> bool:
    own, signs = sameness.parse(heir.signs), sameness.parse(donor.signs)
    if heir.record.sha256 == donor.record.sha256 or sameness.agree(own, signs):
        return True
    if sameness.likeness(own, signs) <= sameness.NEAR_LIKENESS:  # spares decoding it
        return False
    for path, stamp in heir.stamps.items():
        if Stamp.at(path) == stamp:  # or it may hold other audio by now
            try:
                likeness = sameness.reframed_likeness(path, signs, settings)
            except AudioError:
                continue
            return likeness >= sameness.REFRAMED_LIKENESS
    return False


def _holders(records: Records, hashes: list[str]) -> list[_Holder]:
    found = []
    for sha256 in hashes:
        if (track := records.with_contents(sha256)) is not None:
            record, signs = records.track(track), records.feature("signs", track)
            found.append(_Holder(record, signs, records.stamps(record.paths)))
        for record in records.shelf.records(sha256):
            found.append(_Holder(record, records.shelf.signs(sha256), {}))
    return found


def _candidates(records: Records, arrivals: list[_Holder]) -> list[tuple[_Holder, _Holder]]:
    """Pairs of an heir and a donor. A new track may take labels, and a shelved one give them."""
    near = {(place, arrival.record.sha256) for place, arrival in enumerate(arrivals)}
    near.update(records.shelf.near([arrival.signs for arrival in arrivals]))
    holders = cache(lambda sha256: _holders(records, [sha256]))
    pairs = [
        (other, arrivals[place]) if arrivals[place].is_shelved else (arrivals[place], other)
        for place, sha256 in sorted(near)
        for other in holders(sha256)
    ]
    return [(h, d) for h, d in pairs if not h.is_shelved and d.record.is_labelled and h != d]


def _give(records: Records, gifts: list[tuple[str, _Holder]]) -> list[_Holder]:
    """Returns the donors whose labels a track now has."""
    given = []
    for sha256, donor in gifts:
        track = records.with_contents(sha256)
        if track is not None and not clash(records.track(track), donor.record):
            inherit(records, track, donor.record)
            given.append(donor)
    return given


def _pending(records: Records) -> list[str]:
    return records.shelf.pending()


def _settle(records: Records, hashes: list[str]) -> None:
    for sha256 in hashes:
        records.shelf.set_pending(sha256, is_pending=False)


def _shelved(records: Records) -> list[Track]:
    return records.shelf.records()


def unshelve(records: Records, shelved: list[Track]) -> None:
    for record in shelved:
        records.unshelve(record)


def _indexed_as(parts: Parts, paths: list[str]) -> dict[str, str]:
    """The indexed path that each names. Systems differ in how they encode an accent."""
    spelt = {path: places.spellings(path) for path in paths}
    asked = [spelling for spellings in spelt.values() for spelling in spellings]
    known = {path for part in parts.read_each(Records.stamps, asked) for path in part}
    found = {path: s for path, spellings in spelt.items() for s in spellings[::-1] if s in known}
    if wanted := {_composed(spelt[p][-1]): p for p in spelt if p and p not in found}:
        namesakes = defaultdict(list)
        for part in parts.read_each(Records.paths):
            for path in part:
                namesakes[_composed(path)].append(path)
        found |= {p: namesakes[name][0] for name, p in wanted.items() if len(namesakes[name]) == 1}
    return found


_composed = partial(normalize, "NFC")


def _label(records: Records, labels: list[Label]) -> list[str]:
    """Returns a line for each label that was given two values, and is left as it was."""
    asked: dict[int, dict[str | None, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for entry in labels:
        if known := records.at_path(path := os.fspath(entry.path)):
            for name, value in [(None, entry.id), *entry.metadata.items()]:
                if value is not None:
                    asked[known[0]][name].setdefault(value, path)
    conflicts = []
    for track, requests in asked.items():
        values = _values(records.track(track))
        for name, paths in requests.items():
            if len(paths) == 1:
                (values[name],) = paths
            else:
                both = " and ".join(f"{value!r} for {path}" for value, path in paths.items())
                conflicts.append(f"identical files share one {name or 'id'}, but it is {both}")
        _put_values(records, track, values)
    return conflicts


def _values(record: Track) -> Values:
    return dict([*([(None, record.id)] if record.id else []), *record.metadata.items()])


def _put_values(records: Records, track: int, values: Values) -> None:
    """An empty value clears its label."""
    metadata = {name: value for name, value in values.items() if name is not None and value}
    records.update(track, id=values.get(None) or None, metadata=metadata)
