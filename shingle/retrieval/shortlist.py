"""The tracks that the LSH index proposes for a query's PCP shingles."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from shingle.arrays import Doubles, Floats
from shingle.retrieval.chaining import chain_votes
from shingle.settings import CoverSettings
from shingle.shingler.pcp import CLASSES, Profiles
from shingle.shingler.pcp_shingles import Origins, query_shingles
from shingle_index.search import Hits, Lookup, Request

PROBES = 64  # buckets a table
PROBES_PER_HOUR = 0.6  # of the catalogue, for a query that asks for the nearest tracks
MAX_PROBES = 750  # bounds such a query's memory
HITS_PER_SHINGLE = 24
MAX_HITS_PER_SHINGLE = 24 * 8**2  # where tracks that are set aside take the nearest places
LISTED_TRACKS = 80
SECTION_STEP_PROFILES = 600  # hits are chained, and tracks aligned, within a section


@dataclass(frozen=True)
class Candidate:
    """A track to align. Without a position, as in exact search, all of it is searched."""

    track: int
    position: int | None = None  # a profile in the section where the hits are
    shingles: int = 0  # the track's shingles within x_thresh of one of the query's, in the best key


def shortlist(
    query: Profiles,
    search: Lookup,
    settings: CoverSettings,
    *,
    x_thresh: float,
    catalogue_seconds: float,
    nearest: int = 0,
    without: Collection[int] = (),
) -> list[Candidate]:
    """The likeliest tracks, best first, and enough of them to choose the `nearest` from.

    The tracks in `without` are treated as if the index did not hold them.
    """
    vectors, origins = query_shingles(query, settings)
    if not len(vectors):
        return []
    # A verdict needs a stronger match as a catalogue grows. A ranking needs the faint ones too.
    for_ranking = min(PROBES_PER_HOUR * catalogue_seconds / 3600, MAX_PROBES)
    probes = max(PROBES, for_ranking if nearest else 0)
    hits = _hits_without(without, search, vectors, Request(x_thresh, HITS_PER_SHINGLE, probes))
    count = max(2 * nearest, LISTED_TRACKS)
    return rank_hits(hits, origins, count=count)


def rank_hits(hits: Hits, origins: Origins, *, count: int) -> list[Candidate]:
    """Rank tracks by their best chain of hits in one section and key.

    Plain counts favour long and bland tracks, which collect hits all over.
    """
    step = SECTION_STEP_PROFILES
    sections, section = np.unique(hits.track << 32 | hits.position // step, return_inverse=True)
    group = section * CLASSES + origins.key[hits.vector]
    order = np.argsort(group << 32 | hits.position, kind="stable")
    group, position, vector = group[order], hits.position[order], hits.vector[order]
    votes = _votes(hits)[order]
    totals = chain_votes(group, position, origins.position[vector], origins.tempo[vector], votes)

    best = np.zeros(len(sections) * CLASSES)
    np.maximum.at(best, group, totals)
    is_new = (np.diff(group, prepend=-1) != 0) | (np.diff(position, prepend=-1) != 0)
    counts = np.bincount(group[is_new], minlength=len(best))
    leaders = np.arange(0, len(best), CLASSES) + best.reshape(-1, CLASSES).argmax(axis=1)
    ranked = np.argsort(-best[leaders], kind="stable")
    firsts = np.sort(np.unique(sections[ranked] >> 32, return_index=True)[1])[:count]
    return [
        Candidate(
            int(sections[i] >> 32), int(sections[i] & 0xFFFFFFFF) * step, int(counts[leaders[i]])
        )
        for i in ranked[firsts]
    ]


def _hits_without(
    tracks: Collection[int], search: Lookup, vectors: Floats, request: Request
) -> Hits:
    """A shingle that loses most of its hits to these tracks is searched for again, more deeply."""
    hits = search(vectors, request)
    if not tracks:
        return hits
    is_kept = ~np.isin(hits.track, list(tracks))
    found, kept = (np.bincount(hits.vector, w, len(vectors)) for w in (None, is_kept))
    is_crowded = (found == request.nearest) & (2 * kept < HITS_PER_SHINGLE)
    columns = vars(hits)
    if is_crowded.any() and request.nearest < MAX_HITS_PER_SHINGLE:
        deeper = replace(request, nearest=8 * request.nearest)
        more = _hits_without(tracks, search, vectors[is_crowded], deeper)
        more = replace(more, vector=np.flatnonzero(is_crowded)[more.vector])
        columns = {name: np.append(column, vars(more)[name]) for name, column in columns.items()}
        is_kept = np.append(is_kept & ~is_crowded[hits.vector], np.ones(len(more.vector), bool))
    rows = np.flatnonzero(is_kept)[np.argsort(columns["vector"][is_kept], kind="stable")]
    owners = columns["vector"][rows]
    rows = rows[np.arange(len(rows)) - owners.searchsorted(owners) < HITS_PER_SHINGLE]
    return replace(hits, **{name: column[rows] for name, column in columns.items()})


def _votes(hits: Hits) -> Doubles:
    """By each hit's rank among those of its query shingle, with equal ranks for ties.

    A distance says less, since a common chord sequence has near neighbours by the hundred.
    """
    row = 8 * hits.vector  # more than any distance, which keeps the shingles apart
    ordered = row + hits.distance
    nearer = np.searchsorted(ordered, ordered) - np.searchsorted(ordered, row)
    return np.asarray(np.log(2 * HITS_PER_SHINGLE / (1 + nearer)))
