"""Tracks that sound alike, by timbre, and how hubs distort that measure (Pohle et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shingle.arrays import Doubles
from shingle.errors import CatalogueError
from shingle.reranking.hubs import HubReport, compare_methods
from shingle.reranking.methods import rerank_pairs
from shingle.results import Neighbour
from shingle.settings import Rerank
from shingle.shingler.timbre import Timbre, timbre_distances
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


def reference_timbres(records: Records) -> list[Timbre]:
    return _timbres(records, records.ids(MAX_REFERENCES))[1]


def similar(
    query: Timbre, records: Records, references: Sequence[Timbre], *, method: Rerank, count: int
) -> list[Neighbour]:
    """The nearest tracks after reranking."""
    among = timbre_distances(references, references)
    from_query = _to_references([query], references)
    every = records.ids()
    rows: list[tuple[float, float, int]] = []
    for start in range(0, len(every), BATCH_TRACKS):
        ids, timbres = _timbres(records, every[start : start + BATCH_TRACKS])
        before = timbre_distances([query], timbres)
        after = rerank_pairs(
            before,
            method,
            rows_to_references=from_query,
            columns_to_references=_to_references(timbres, references),
            among_references=among,
        )
        rows = sorted([*rows, *zip(after[0].tolist(), before[0].tolist(), ids, strict=True)])[
            :count
        ]
    return [Neighbour(records.track(track).path, before, after) for after, before, track in rows]


def hubs(records: Records, references: Sequence[Timbre]) -> Hubs:
    """Each track's folder is its label."""
    ids, timbres = _timbres(records, records.ids(MAX_HUB_TRACKS))
    if len(ids) < 3:
        raise CatalogueError(f"hubs need at least 3 tracks with sound, and it has {len(ids)}")
    paths = tuple(records.track(track).path for track in ids)
    reports = compare_methods(
        timbre_distances(timbres, timbres),
        [Path(path).parent for path in paths],
        to_references=_to_references(timbres, references),
        among_references=timbre_distances(references, references),
    )
    return Hubs(paths, reports)


def _timbres(records: Records, ids: Sequence[int]) -> tuple[list[int], list[Timbre]]:
    """Those of the tracks that are not wholly silent."""
    found = {track: Timbre.from_bytes(records.feature("timbres", track)) for track in ids}
    audible = {track: timbre for track, timbre in found.items() if timbre.frames}
    return list(audible), list(audible.values())


def _to_references(timbres: Sequence[Timbre], references: Sequence[Timbre]) -> Doubles:
    distances = timbre_distances(timbres, references)
    return np.where(distances < COPY_DISTANCE, np.inf, distances)
