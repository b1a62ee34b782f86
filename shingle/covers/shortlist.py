"""PCP shingles, and the tracks that the LSH index proposes for a query.

A shingle is 30 profiles of a low and of a high register. What is hashed is its first temporal DCT
terms at unit norm: they hold nearly all of it, and forgive small slips in time. A track is indexed
as it is; the query supplies every key and tempo.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shingle.arrays import Floats, Ints
from shingle.covers.profiles import CLASSES, Profiles, lowering, whiten
from shingle.covers.settings import CoverSettings
from shingle.shingles import shingles, unit
from shingle.units import SHINGLE_FRAMES

if TYPE_CHECKING:
    from shingle_index.search import Hits, Search

# The bass, middle and treble registers' shares in the low and the high one.
REGISTER_MIX = np.array([[1, 0.5, 0], [0, 0.6, 1]], np.float32)
WORTHLESS_DISTANCE = 1.6  # a hit's vote grows with the square of its margin below this
MIN_VOTE = 1e-3
TERM_TILT = 0.25  # term k is weighted by k to this power: slow changes are much alike everywhere


@dataclass(frozen=True)
class Candidate:
    """A track to align. Without a position, as in exact search, all of it is searched."""

    track: int
    position: int | None = None  # a profile in the section where the hits are
    shingles: int = 0  # the track's shingles within x_thresh of one of the query's, in the best key


def track_shingles(profiles: Profiles, settings: CoverSettings) -> tuple[Floats, Ints]:
    """The unit vectors to index, and the profile on which each is centred."""
    return _shingles(_frames(profiles, settings), settings.index_step_profiles, 1, settings)


def query_shingles(profiles: Profiles, settings: CoverSettings) -> tuple[Floats, Ints]:
    """The unit vectors to search with, and the key in which each was taken."""
    frames = _frames(profiles, settings)
    step = settings.query_step_profiles if len(frames) > settings.dense_query_profiles else 1
    parts = [_shingles(frames, step, tempo, settings)[0] for tempo in settings.query_tempos]
    in_every_key = np.vstack(parts)[:, lowering(settings.shingle_dimensions // CLASSES)]
    keys = np.tile(np.arange(CLASSES), len(in_every_key))
    return in_every_key.reshape(-1, settings.shingle_dimensions), keys


def shortlist(
    query: Profiles, search: "Search", settings: CoverSettings, *, x_thresh: float, count: int = 0
) -> list[Candidate]:
    """The likeliest tracks, best first: `count` of them if that is more than the settings ask."""
    from shingle_index.search import Request  # indexing loads this module, and needs no numba

    vectors, keys = query_shingles(query, settings)
    if not len(vectors):
        return []
    hits = search(vectors, Request(x_thresh, settings.hits_per_shingle, settings.probes))
    return rank_hits(hits, keys, settings, count=max(count, settings.shortlist_tracks))


def rank_hits(hits: "Hits", keys: Ints, settings: CoverSettings, *, count: int) -> list[Candidate]:
    """Rank tracks by how far their votes in one key exceed those in the other keys.

    Plain counts favour long and bland tracks, which collect hits in every key.
    """
    if not len(hits.track):
        return []
    step = settings.section_step_profiles
    sections, section = np.unique(hits.track << 32 | hits.position // step, return_inverse=True)
    key = keys[hits.vector]
    weights = np.maximum(WORTHLESS_DISTANCE - hits.distance, 0) ** 2 + MIN_VOTE
    votes = np.bincount(section * CLASSES + key, weights, len(sections) * CLASSES)
    by_key = votes.reshape(-1, CLASSES)
    best = by_key.max(axis=1)
    others = (by_key.sum(axis=1) - best) / (CLASSES - 1)
    order = np.argsort((others - best) / np.sqrt(others + np.median(others) + weights.mean()))

    in_best_key = key == by_key.argmax(axis=1)[section]
    matched = np.unique((section << 32 | hits.position)[in_best_key])
    counts = np.bincount(matched >> 32, minlength=len(sections))
    firsts = np.sort(np.unique(sections[order] >> 32, return_index=True)[1])[:count]
    return [
        Candidate(int(sections[i] >> 32), int(sections[i] & 0xFFFFFFFF) * step, int(counts[i]))
        for i in order[firsts]
    ]


def _frames(profiles: Profiles, settings: CoverSettings) -> Floats:
    mixed = REGISTER_MIX @ profiles.changes(settings)
    return whiten(mixed.reshape(len(mixed), len(REGISTER_MIX) * CLASSES))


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
