"""From proposed pairs to groups of duplicates."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from scipy.cluster.hierarchy import DisjointSet

from shingle.errors import AudioError
from shingle.results import DuplicateGroup
from shingle.runtime.workers import run_each
from shingle.search.dupes import proposing
from shingle.search.dupes.choosing import Cluster, Link, described
from shingle.search.dupes.confirming import Stored, overlap
from shingle.search.dupes.proposing import PostingsOf
from shingle.search.dupes.relating import Proposer
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.storage.indexing import Progress
from shingle.storage.records import LFCC
from shingle.verdict.chance import Exposure
from shingle_index.hashing import Hasher

# A track's proposals are aligned best first. These bound that work, however many there are.
MAX_MISSES = 3
ENOUGH_LINKS = 2  # after so many, only proposals from outside its group are aligned
CACHED_TRACKS = 64
Proposals = dict[int, dict[int, tuple[float, Proposer]]]  # for each track, by the other track


def find_dupes(
    snapshot: Snapshot,
    postings: PostingsOf,
    hasher: Hasher,
    *,
    jobs: int | None,
    progress: Progress | None,
) -> list[DuplicateGroup]:
    """In the order of their paths. The `postings` and the `hasher` are those of LFCC shingles."""

    @lru_cache(CACHED_TRACKS)
    def stored(track: int) -> Stored:
        shingles = proposing.shingles_of(postings(track))
        return Stored(snapshot.track(track), snapshot.signs(track), shingles)

    ids, exposure = snapshot.ids(), snapshot.exposure(0, Options())
    report = progress or (lambda _done, _total: None)
    proposals, linked = _proposals(snapshot, postings, hasher), DisjointSet(ids)
    by_root = defaultdict(list)
    for link in list(_links(proposals, stored, linked, exposure, report)):
        by_root[linked[link.track]].append(link)
    roots = [n for n in ids if n in by_root or (linked[n] == n and snapshot.track(n).paths[1:])]
    clusters = (
        Cluster({n: stored(n) for n in linked.subset(root)}, by_root[root]) for root in roots
    )
    describe = partial(described, settings=snapshot.settings, exposure=exposure)
    groups = []
    for done, (cluster, answer) in enumerate(run_each(describe, clusters, jobs=jobs), 1):
        # If a file cannot be decoded after all, none of its group is taken for granted.
        group = describe(cluster, reads=False) if isinstance(answer, AudioError) else answer
        groups += [group] if group.pairs else []
        report(done, len(roots))
    return sorted(groups, key=lambda group: group.tracks[0].path)


def _proposals(snapshot: Snapshot, postings: PostingsOf, hasher: Hasher) -> Proposals:
    ids: Sequence[int] = snapshot.ids()
    proposers: dict[Proposer, Iterator[proposing.Proposal]] = {
        "minhash": proposing.by_minhash(postings, ids),
        "index": proposing.by_index(postings, ids, partial(snapshot.search, LFCC), hasher),
    }
    proposals: Proposals = defaultdict(dict)
    for name, found in proposers.items():
        for track, other, share in found:
            for ours, theirs in ((track, other), (other, track)):
                best, first = proposals[ours].get(theirs, (0, name))
                proposals[ours][theirs] = max(best, share), first
    return proposals


def _links(
    proposals: Proposals,
    stored: Callable[[int], Stored],
    linked: DisjointSet,
    exposure: Exposure,
    report: Progress,
) -> Iterator[Link]:
    """The proposals that prove true, which are merged in `linked` as they come."""
    outcomes: dict[frozenset[int], bool] = {}
    for done, (track, others) in enumerate(proposals.items(), 1):
        own: list[bool] = []
        for other, (_, proposer) in sorted(others.items(), key=lambda row: -row[1][0]):
            if own.count(False) >= MAX_MISSES:
                break
            if (pair := frozenset([track, other])) not in outcomes:
                if own.count(True) >= ENOUGH_LINKS and linked.connected(track, other):
                    continue
                less, more = sorted(pair, key=lambda n: stored(n).size)
                shared = overlap(stored(less), stored(more), exposure)
                outcomes[pair] = shared is not None
                if shared:
                    linked.merge(less, more)
                    yield Link(less, more, shared, proposer)
            own.append(outcomes[pair])
        report(done, len(proposals))
