"""From proposed pairs to groups of duplicates."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from shingle.results import Duplicate, DuplicateGroup, Relation, Track
from shingle.search.dupes import proposing
from shingle.search.dupes.confirming import Overlap, overlap, sounding
from shingle.search.dupes.proposing import Pair
from shingle.search.snapshot import FolderSnapshot
from shingle.storage.indexing import Progress
from shingle.storage.records import LFCC
from shingle_index.regrouping import ByTrack, by_track

WHOLE = 0.9  # of a track's sound; encoders and changes of gain lose faint passages
MOST = 0.5
SLACK_SECONDS = 0.5  # what an encoder may add at either end
Proposer = Literal["minhash", "index"]


def find_dupes(snapshot: FolderSnapshot, progress: Progress | None) -> list[DuplicateGroup]:
    """In the order of their paths."""
    tracks = dict(snapshot.records.tracks())
    pairs = [(track, pair) for track, record in tracks.items() for pair in _identical(record)]
    linked = DisjointSet(tracks)
    with by_track(snapshot.records.transaction, LFCC) as stored:
        proposed = _proposed(snapshot, stored, tracks)
        for done, (ids, proposer) in enumerate(proposed.items(), 1):
            if pair := _confirmed(snapshot, stored, ids, proposer):
                pairs.append((ids[0], pair))
                linked.merge(*ids)
            if progress:
                progress(done, len(proposed))
    by_root = defaultdict(list)
    for track, pair in pairs:
        by_root[linked[track]].append(pair)
    groups = [
        DuplicateGroup(
            tuple(sorted(map(tracks.__getitem__, linked.subset(root)), key=_longest_first)),
            tuple(sorted(members, key=lambda pair: (pair.other, pair.track))),
        )
        for root, members in by_root.items()
    ]
    return sorted(groups, key=lambda group: group.tracks[0].path)


def _longest_first(track: Track) -> tuple[float, str]:
    return -track.seconds, track.path


def _identical(track: Track) -> Iterator[Duplicate]:
    for path in track.paths[1:]:
        yield Duplicate(path, track.path, "identical", 1.0, 1.0, 1.0, None, (), "sha256")


def _proposed(
    snapshot: FolderSnapshot, stored: ByTrack, tracks: dict[int, Track]
) -> dict[Pair, Proposer]:
    """Each pair once, the track with less sound first."""
    ids = snapshot.records.ids()
    sizes = {track: (sounding(snapshot.signs(track)).sum(), tracks[track].sha256) for track in ids}
    proposers: dict[Proposer, Iterator[Pair]] = {
        "minhash": proposing.by_minhash(stored, ids),
        "index": proposing.by_index(stored, ids, snapshot.index(LFCC)),
    }
    proposed: dict[Pair, Proposer] = {}
    for name, pairs in proposers.items():
        for one, other in pairs:
            proposed.setdefault((one, other) if sizes[one] < sizes[other] else (other, one), name)
    return proposed


def _confirmed(
    snapshot: FolderSnapshot, stored: ByTrack, ids: Pair, proposer: Proposer
) -> Duplicate | None:
    ours, theirs = (proposing.shingles_of(stored[track]) for track in ids)
    shared = overlap(snapshot, *ids, (ours, theirs))
    track, other = map(snapshot.records.track, ids)
    if not shared or not (relation := _relation(shared, track, other)):
        return None
    evidence = *shared.coverages, shared.likeness, shared.score, shared.segments
    return Duplicate(track.path, other.path, relation, *evidence, proposer)


def _relation(shared: Overlap, track: Track, other: Track) -> Relation | None:
    """None for tracks that only have a part in common, such as a sample or a jingle."""
    shifts = [part.track_start - part.query_start for part in shared.segments]
    in_step = max(map(abs, [track.seconds - other.seconds, *shifts])) <= SLACK_SECONDS
    if in_step and min(shared.coverages) >= WHOLE:
        return "encoding"
    if min(shared.coverages) >= MOST:
        return "edit"
    return "contained" if shared.coverages[0] >= WHOLE else None
