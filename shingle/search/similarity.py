"""Tracks that sound alike, by timbre, and how hubs distort that measure (Pohle et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from shingle.arrays import Doubles
from shingle.errors import CatalogueError
from shingle.reranking.hubs import HubReport, compare_methods
from shingle.reranking.methods import rerank_pairs
from shingle.results import Neighbour
from shingle.settings import Rerank
from shingle.shingler.timbre import Timbre, timbre_distances
from shingle.storage.parts import Parts
from shingle.storage.records import Records

MAX_REFERENCES = 1000
MAX_HUB_TRACKS = 3000  # the report takes all pairs, so a larger catalogue is sampled
BATCH_TRACKS = 2000
COPY_DISTANCE = 1.0  # other encodings of a track are nearer than this, and other tracks are not


@dataclass(frozen=True)
class Hubs:
    """Figures before and after each reranking. The reports name tracks by their place here."""

    tracks: tuple[str, ...]
    reports: dict[Rerank, HubReport]


def similar(
    query: Timbre, parts: Parts, references: Parts, *, method: Rerank, count: int
) -> list[Neighbour]:
    """The nearest tracks after reranking. Each part ranks its own, against the same references."""
    timbres = list(_sampled(references, MAX_REFERENCES).values())
    found = chain.from_iterable(parts.read_each(_nearest, query, timbres, method, count))
    rows = sorted(found, key=lambda row: row[:3])
    return [Neighbour(path, before, after) for after, before, _, path in rows[:count]]


def hubs(parts: Parts, references: Parts) -> Hubs:
    """Each track's folder is its label."""
    sampled = _sampled(parts, MAX_HUB_TRACKS)
    if len(sampled) < 3:
        raise CatalogueError(f"hubs need at least 3 tracks with sound, and it has {len(sampled)}")
    timbres, others = list(sampled.values()), list(_sampled(references, MAX_REFERENCES).values())
    reports = compare_methods(
        timbre_distances(timbres, timbres),
        [Path(path).parent for path in sampled],
        to_references=_to_references(timbres, others),
        among_references=timbre_distances(others, others),
    )
    return Hubs(tuple(sampled), reports)


def _nearest(
    records: Records, query: Timbre, references: Sequence[Timbre], method: Rerank, count: int
) -> list[tuple[float, float, int, str]]:
    """Reranked distances, plain ones, ids and paths."""
    among = timbre_distances(references, references)
    from_query = _to_references([query], references)
    every = records.ids()
    rows: list[tuple[float, float, int]] = []
    for start in range(0, len(every), BATCH_TRACKS):
        audible = _audible(records, every[start : start + BATCH_TRACKS])
        timbres = list(audible.values())
        before = timbre_distances([query], timbres)
        after = rerank_pairs(
            before,
            method,
            rows_to_references=from_query,
            columns_to_references=_to_references(timbres, references),
            among_references=among,
        )
        batch = zip(after[0].tolist(), before[0].tolist(), audible, strict=True)
        rows = sorted([*rows, *batch])[:count]
    return [(*row, records.track(row[-1]).path) for row in rows]


def _sampled(parts: Parts, tracks: int) -> dict[str, Timbre]:
    """By path, those of a sample that are not wholly silent."""
    return {path: timbre for path, timbre in parts.sample(_named, tracks) if timbre.frames}


def _named(records: Records, ids: list[int]) -> list[tuple[str, Timbre]]:
    return [(records.track(track).path, _timbre(records, track)) for track in ids]


def _audible(records: Records, ids: Sequence[int]) -> dict[int, Timbre]:
    return {track: timbre for track in ids if (timbre := _timbre(records, track)).frames}


def _timbre(records: Records, track: int) -> Timbre:
    return Timbre.from_bytes(records.feature("timbres", track))


def _to_references(timbres: Sequence[Timbre], references: Sequence[Timbre]) -> Doubles:
    distances = timbre_distances(timbres, references)
    return np.where(distances < COPY_DISTANCE, np.inf, distances)
