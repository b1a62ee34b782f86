"""PCP shingles, and the tracks that the LSH index proposes for a query.

A shingle is 30 profiles of a low and of a high register. What is hashed is its first temporal DCT
terms at unit norm: they hold nearly all of it, and forgive small slips in time. A track is indexed
as it is; the query supplies every key and tempo.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shingle.arrays import Doubles, Floats, Ints
from shingle.settings import CoverSettings
from shingle.shingler.pcp import CLASSES, Profiles, lowering, whiten
from shingle.shingler.shingles import shingles, unit
from shingle.units import SHINGLE_FRAMES

if TYPE_CHECKING:
    from shingle_index.search import Hits, Lookup, Request

# The bass, middle and treble registers' shares in the low and the high one.
REGISTER_MIX = np.array([[1, 0.5, 0], [0, 1, 0.7]], np.float32)
# Less than for alignment: it spreads a piece over more directions than a sketch can tell apart.
WHITENING = 0.15
TERM_TILT = 0.1  # term k is weighted by k to this power: slow changes are much alike everywhere
QUERY_TEMPOS = (0.74, 0.86, 1.0, 1.16, 1.35)
QUERY_STEP_PROFILES = 2  # shares no factor with the index's step, so that phases meet
DENSE_QUERY_PROFILES = 130  # a shorter query uses every shingle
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


class Origins(NamedTuple):
    """Where each of a query's shingles was taken."""

    key: Ints
    position: Ints  # the profile at its centre
    tempo: Doubles


def track_shingles(profiles: Profiles, settings: CoverSettings) -> tuple[Floats, Ints]:
    """The unit vectors to index, and the profile on which each is centred."""
    return _shingles(_frames(profiles, settings), settings.index_step_profiles, 1, settings)


def query_shingles(
    profiles: Profiles, settings: CoverSettings, tempos: tuple[float, ...] = QUERY_TEMPOS
) -> tuple[Floats, Origins]:
    """A query's shingles at every tempo and in every key."""
    frames = _frames(profiles, settings)
    step = QUERY_STEP_PROFILES if len(frames) > DENSE_QUERY_PROFILES else 1
    parts = [_shingles(frames, step, tempo, settings) for tempo in tempos]
    vectors, centres = map(np.concatenate, zip(*parts, strict=True))
    tempo = np.repeat(tempos, [len(part) for part, _ in parts]).astype(float)
    in_every_key = vectors.take(lowering(settings.shingle_dimensions // CLASSES), axis=1)
    keys = np.tile(np.arange(CLASSES), len(vectors))
    origins = Origins(keys, centres.repeat(CLASSES), tempo.repeat(CLASSES))
    return in_every_key.reshape(-1, settings.shingle_dimensions), origins


def shortlist(
    query: Profiles,
    search: "Lookup",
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
    from shingle_index.search import Request  # indexing loads this module, and needs no numba

    vectors, origins = query_shingles(query, settings)
    if not len(vectors):
        return []
    # A verdict needs a stronger match as a catalogue grows. A ranking needs the faint ones too.
    for_ranking = min(PROBES_PER_HOUR * catalogue_seconds / 3600, MAX_PROBES)
    probes = max(PROBES, for_ranking if nearest else 0)
    hits = _hits_without(without, search, vectors, Request(x_thresh, HITS_PER_SHINGLE, probes))
    count = max(2 * nearest, LISTED_TRACKS)
    return rank_hits(hits, origins, count=count)


def rank_hits(hits: "Hits", origins: Origins, *, count: int) -> list[Candidate]:
    """Rank tracks by their best chain of hits in one section and key.

    Plain counts favour long and bland tracks, which collect hits all over.
    """
    from shingle.retrieval.chaining import chain_votes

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
    tracks: Collection[int], search: "Lookup", vectors: Floats, request: "Request"
) -> "Hits":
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


def _votes(hits: "Hits") -> Doubles:
    """By each hit's rank among those of its query shingle, with equal ranks for ties.

    A distance says less, since a common chord sequence has near neighbours by the hundred.
    """
    row = 8 * hits.vector  # more than any distance, which keeps the shingles apart
    ordered = row + hits.distance
    nearer = np.searchsorted(ordered, ordered) - np.searchsorted(ordered, row)
    return np.asarray(np.log(2 * HITS_PER_SHINGLE / (1 + nearer)))


def _frames(profiles: Profiles, settings: CoverSettings) -> Floats:
    mixed = REGISTER_MIX @ profiles.changes(settings)
    return whiten(mixed.reshape(len(mixed), len(REGISTER_MIX) * CLASSES), WHITENING)


def _shingles(
    frames: Floats, step: int, tempo: float, settings: CoverSettings
) -> tuple[Floats, Ints]:
    """Vectors and their centres. Shingles that are mostly silent or held are left out."""
    reach = round(SHINGLE_FRAMES / 2 / tempo)
    centres = np.arange(reach, len(frames) - reach + 1, step)
    sounding = np.append(0, np.cumsum(frames.any(axis=1)))
    centres = centres[sounding[centres + reach] - sounding[centres - reach] > reach]
    if not len(centres):
        return np.zeros((0, settings.shingle_dimensions), np.float32), centres
    vectors = shingles(frames[:, None], centres, tempo=tempo, terms=settings.shingle_terms)
    tilt = np.arange(1, settings.shingle_terms + 1, dtype=np.float32) ** TERM_TILT
    return unit(vectors[:, 0] * tilt.repeat(frames.shape[1])), centres
