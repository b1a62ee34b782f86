"""Sort a group's tracks into *versions*, whose files all sound the same, and pick the best of each.

A file is called redundant only after it has itself been compared with the one that is to stay.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from math import inf
from os.path import realpath
from typing import NamedTuple

from shingle.results import Duplicate, DuplicateFile, DuplicateGroup
from shingle.runtime.workers import heartbeat
from shingle.search.dupes import quality
from shingle.search.dupes.confirming import Overlap, Stored, overlap
from shingle.search.dupes.quality import Grade, Probe
from shingle.search.dupes.relating import Member, Proposer, related
from shingle.settings import Settings
from shingle.storage.places import distinct_files, holds
from shingle.verdict.chance import Exposure

MAX_TRIES = 4  # versions that a track is compared with
COMPLETE = 0.95  # of the sound of a group's longest track


class Link(NamedTuple):
    """Two duplicates. `track` has no more sound than `other`."""

    track: int
    other: int
    shared: Overlap
    proposer: Proposer


class Cluster(NamedTuple):
    tracks: dict[int, Stored]
    links: list[Link]


class Merit(NamedTuple):
    """What makes one file better than another, weightiest first."""

    present: bool
    undamaged: bool
    channels: int  # that differ: mono, stereo or more
    kbps: float
    original: bool  # not merely decoded from another file
    deep: bool  # in bits
    low_rate: int
    bits: float
    real: bool  # no link to a file elsewhere
    described: bool  # by labels or tags
    small: int


# By the first merit in which the best file beats the next.
REASONS = {
    "present": "the next best is missing",
    "undamaged": "the next best is damaged",
    "complete": "it is the most complete",
    "encodings": "it is the version that has the most encodings",
    "channels": "it has channels that the next best lacks",
    "kbps": "it has the highest bit rate, allowing for the codec",
    "lossless": "it is lossless, and the next best is not",
    "treble": "the next best has lost treble that it has",
    "original": "the next best was decoded from a lossy file, and is no better than that",
    "deep": "it has the most bits a sample",
    "low_rate": "the next best has a higher sample rate, and nothing more in it",
    "bits": "it is the louder, and so makes more use of its bits",
    "real": "the next best is a link",
    "described": "it is as good as the next best, and has labels or tags",
    "small": "it is as good as the next best, and smaller",
    "": "it is as good as the next best",
}


def described(
    cluster: Cluster, *, settings: Settings, exposure: Exposure, reads: bool = True
) -> DuplicateGroup:
    """It has no pairs if its paths all lead to one file. Unless it `reads`, no file is present."""
    members = {n: _member(stored, settings, reads) for n, stored in cluster.tracks.items()}
    return _Sorting(members, cluster.links, exposure).group()


def _member(stored: Stored, settings: Settings, reads: bool) -> Member:
    paths = distinct_files(stored.track.paths)
    present = [path for path in paths if reads and holds(path, stored.track.sha256)]
    return Member(stored, present or paths, bool(present), settings)


class _Sorting:
    def __init__(self, members: dict[int, Member], links: list[Link], exposure: Exposure) -> None:
        self._members, self._exposure = members, exposure
        self._links: dict[int, dict[int, Link]] = defaultdict(dict)
        for link in links:
            self._links[link.track][link.other] = self._links[link.other][link.track] = link
        self._pairs: dict[frozenset[int], Duplicate | None] = {}
        self._grades = {n: quality.nominal(member.facts) for n, member in members.items()}
        self._merits = {n: _merit(member, self._grades[n], None) for n, member in members.items()}
        self._versions: dict[int, list[int]] = {}  # by their best, which is also their first
        # Only files of one version show what each other have lost. That may change which is best.
        for version in self._sorted(list(members)).values():
            self._weigh(version)
            self._versions |= self._sorted(version)
        self._bests = {n: best for best, version in self._versions.items() for n in version}

    def group(self) -> DuplicateGroup:
        members = self._members
        most = max(member.stored.size[0] for member in members.values())
        standings = {best: self._standing(best, most) for best in self._versions}
        bests = sorted(standings, key=lambda n: tuple(standings[n].values()), reverse=True)
        files = [file for best in bests for n in self._versions[best] for file in self._files(n)]
        pairs = [*self._identical(), *self._within_versions(), *self._across_versions(bests[0])]
        places = {file.path: place for place, file in enumerate(files)}
        tracks = (member.stored.track for member in members.values())
        return DuplicateGroup(
            tuple(sorted(tracks, key=lambda track: (-track.seconds, track.path))),
            tuple(sorted(pairs, key=lambda p: sorted([places[p.track], places[p.other]])[::-1])),
            tuple(files),
            keep=files[0].path,
            reason=self._reason(bests, standings),
            redundant=tuple(file.path for file in files if file.redundant_to),
        )

    def _sorted(self, tracks: list[int]) -> dict[int, list[int]]:
        """Best first, each track joins a version whose best file it is an encoding of."""
        versions: dict[int, list[int]] = {}
        bests: dict[int, int] = {}
        by_path = sorted(tracks, key=lambda n: self._members[n].path)
        for track in sorted(by_path, key=self._merits.__getitem__, reverse=True):
            near = (bests[other] for other in self._links[track] if other in bests)
            likely = dict.fromkeys(chain(near, islice(versions, 4 * MAX_TRIES)))
            as_long = (n for n in likely if self._members[track].is_as_long_as(self._members[n]))
            same = (n for n in islice(as_long, MAX_TRIES) if self._is_encoding(track, n))
            bests[track] = next(same, track)
            versions.setdefault(bests[track], []).append(track)
        return versions

    def _weigh(self, version: list[int]) -> None:
        probes: dict[int, Probe] = {}
        for n in version:
            heartbeat()
            if (member := self._members[n]).is_present and member.facts:
                probes[n] = quality.probe(member.path, member.facts)
        for n, grade in zip(probes, quality.grades(list(probes.values())), strict=True):
            self._grades[n], self._merits[n] = grade, _merit(self._members[n], grade, probes[n])

    def _is_encoding(self, track: int, other: int) -> bool:
        pair = self._pair(track, other)
        return pair is not None and pair.relation == "encoding"

    def _pair(self, *tracks: int) -> Duplicate | None:
        if (key := frozenset(tracks)) not in self._pairs:
            heartbeat()
            less, more = sorted(tracks, key=lambda n: self._members[n].stored.size)
            one, other = self._members[less], self._members[more]
            link = self._links[less].get(more)
            shared = link.shared if link else overlap(one.stored, other.stored, self._exposure)
            proposer = (link or next(iter(self._links[less].values()))).proposer
            self._pairs[key] = related(one, other, shared, proposer) if shared else None
        return self._pairs[key]

    def _identical(self) -> Iterator[Duplicate]:
        for member in self._members.values():
            for path in member.paths[1:]:
                yield Duplicate(path, member.path, "identical", 1.0, 1.0, 1.0, None, (), "sha256")

    def _within_versions(self) -> Iterator[Duplicate]:
        others = ((n, best) for n, best in self._bests.items() if n != best)
        return filter(None, (self._pair(*tracks) for tracks in others))

    def _across_versions(self, kept: int) -> Iterator[Duplicate]:
        """Each version beside the best one; or else beside those that link it to the group."""
        direct = {n: pair for n in self._versions if n != kept and (pair := self._pair(n, kept))}
        yield from direct.values()
        linked = {
            frozenset([self._bests[track], self._bests[other]]): (track, other)
            for track, others in self._links.items()
            for other in others
        }
        for bests, tracks in linked.items():
            is_needed = len(bests) == 2 and any(n != kept and n not in direct for n in bests)
            if is_needed and (pair := self._pair(*bests) or self._pair(*tracks)):
                yield pair

    def _standing(self, best: int, most_frames: int) -> dict[str, float]:
        """The merits of a version: those of its best file, and two of its own."""
        merit = self._merits[best]
        return {
            "present": merit.present,
            "undamaged": merit.undamaged,
            "complete": self._members[best].stored.size[0] >= COMPLETE * most_frames,
            "encodings": len(self._versions[best]),
        } | merit._asdict()

    def _reason(self, bests: list[int], standings: dict[int, dict[str, float]]) -> str:
        best, *others = self._versions[bests[0]]
        if not self._merits[best].present:
            return "no file of the group is there now, so this goes by what was indexed"
        if not (others or bests[1:]):
            return "the others are the same file"
        rival = (others or bests[1:])[0]
        ours, theirs = (
            self._merits[n]._asdict() if others else standings[n] for n in (best, rival)
        )
        name = next((name for name in ours if ours[name] != theirs[name]), "")
        if name == "kbps" and self._grades[rival].lacks_treble:
            name = "treble"
        facts = self._members[rival].facts
        if name in ("kbps", "treble") and ours["kbps"] == inf and not (facts and facts.lossless):
            name = "lossless"
        if name == "kbps" and self._grades[rival].is_decoded:
            name = "original"
        return REASONS[name]

    def _files(self, track: int) -> Iterator[DuplicateFile]:
        member, grade = self._members[track], self._grades[track]
        ours, best = self._merits[track], self._merits[self._bests[track]]
        # A better encoding in mono, or with damage, has something that the best file lacks.
        kept = self._members[self._bests[track]] if best.kbps >= ours.kbps else member
        for path in member.paths:
            yield DuplicateFile(
                path, member.seconds, member.stored.track.size_bytes, member.facts,
                member.is_present, grade.cutoff_hz, grade.from_lossy,
                redundant_to=kept.path if member.is_present and path != kept.path else None,
            )  # fmt: skip


def _merit(member: Member, grade: Grade, probe: Probe | None) -> Merit:
    facts, track = member.facts, member.stored.track
    lossless = probe if probe and probe.facts.lossless else None
    return Merit(
        present=member.is_present,
        undamaged=not (facts and facts.damaged),
        channels=min(probe.channels if probe else facts.channels if facts else 0, 3),
        kbps=grade.kbps,
        original=not grade.is_decoded,
        deep=bool(lossless and lossless.is_deep),
        low_rate=-lossless.facts.rate_hz if lossless else 0,
        bits=lossless.bits if lossless else 0,
        real=realpath(member.path) == member.path,
        described=track.is_labelled or "title" in track.tags,
        small=-(track.size_bytes or 0),
    )
