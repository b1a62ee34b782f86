"""Take the hubs out of track distances.

The three methods of Pohle, Knees, Schedl and Widmer, "Automatically Adapting the Structure of Audio
Similarity Spaces". Each judges a distance by the two tracks' distances to a reference set.

Distances between different tracks are positive. A matrix `to_references` has one row a track and
one column a reference; infinity leaves a reference out for that track, as is done for the track
itself and its copies. Where fewer than n references remain, the farthest stands in for the n-th.
"""

import numpy as np

from shingle.arrays import Doubles
from shingle.settings import Rerank

NEIGHBOURS = 15
# Keeps a track with n exact duplicates from dividing by zero.
SMALLEST_DISTANCE = 1e-12
_LOG_DISTANCES = np.concatenate([[-200, -20, -5], np.linspace(-3, 1, 41), [5]])
_STEPS = len(_LOG_DISTANCES)


def ndist_factors(to_references: Doubles, *, n: int = NEIGHBOURS) -> Doubles:
    """Each track's distance to its n-th nearest reference, or 1 if it has no reference."""
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    counts = np.isfinite(to_references).sum(axis=1)
    ordered = np.column_stack([np.ones(len(counts)), np.sort(to_references, axis=1)])
    nth: Doubles = ordered[np.arange(len(counts)), np.minimum(counts, n)]
    return np.maximum(nth, SMALLEST_DISTANCE)


def occurrence_factors(
    to_references: Doubles, among_references: Doubles, *, n: int = NEIGHBOURS
) -> Doubles:
    """The divisor that puts each track among the n nearest of exactly n references."""
    return ndist_factors(to_references / ndist_factors(without_self(among_references), n=n), n=n)


def interpolated_ranks(distances: Doubles, to_references: Doubles) -> Doubles:
    """The rank that each distance of a row would have among that row's reference distances.

    The nearest reference has rank 1. The paper leaves the ends open: here the rank is proportional
    to the distance below the nearest reference and beyond the farthest, which keeps the order.
    """
    ranks = np.array(distances, dtype=np.float64)
    for row, known in zip(ranks, to_references, strict=True):
        known = np.sort(np.maximum(known[np.isfinite(known)], SMALLEST_DISTANCE))
        if len(known):
            inside = np.interp(row, np.append(0, known), np.arange(len(known) + 1))
            row[:] = inside * np.maximum(row / known[-1], 1)
    return ranks


def rerank_pairs(
    distances: Doubles,
    method: Rerank,
    *,
    rows_to_references: Doubles,
    columns_to_references: Doubles,
    among_references: Doubles | None = None,
    n: int = NEIGHBOURS,
) -> Doubles:
    """Rerank the distances from some tracks (rows, such as queries) to others (columns).

    Only n-occurrence normalisation reads `among_references`, the references' own square matrix.
    """
    sides = rows_to_references, columns_to_references
    if distances.shape != tuple(map(len, sides)):
        raise ValueError(
            f"distances of shape {distances.shape} do not join "
            f"{len(sides[0])} tracks to {len(sides[1])}"
        )
    match method:
        case "none":
            return distances
        case "proximity":
            return (
                interpolated_ranks(distances, rows_to_references)
                + interpolated_ranks(distances.T, columns_to_references).T
            )
        case "ndist":
            rows, columns = (ndist_factors(side, n=n) for side in sides)
        case "occurrence":
            if among_references is None:
                raise ValueError("n-occurrence normalisation needs the distances among references")
            rows, columns = (occurrence_factors(side, among_references, n=n) for side in sides)
        case _:
            raise ValueError(f"unknown reranking method {method!r}")
    return distances / np.outer(rows, columns)


def rerank_to_scale(
    distances: Doubles,
    method: Rerank,
    *,
    query: Doubles,
    tracks: Doubles,
    typical: Doubles,
    among: Doubles | None = None,
    n: int = NEIGHBOURS,
) -> tuple[Doubles, Doubles]:
    """One query's reranked distances, and the plain ones that give two ordinary tracks the same.

    `query`, `typical` and the rows of `tracks` are distances to the references. Each method has a
    scale of its own; the second result is on one scale, whatever the method and the references.
    """

    def reranked(values: Doubles, row: Doubles, columns: Doubles) -> Doubles:
        rows = np.broadcast_to(row, (len(values), len(row)))
        sides = {"rows_to_references": rows, "columns_to_references": columns}
        return rerank_pairs(values, method, **sides, among_references=among, n=n).ravel()

    after = reranked(distances[None], query, tracks)
    ordinary = reranked(np.exp(_LOG_DISTANCES)[None], typical, np.tile(typical, (_STEPS, 1)))
    return after, np.exp(np.interp(np.log(after), np.log(ordinary), _LOG_DISTANCES))


def rerank(
    distances: Doubles,
    method: Rerank,
    *,
    to_references: Doubles | None = None,
    among_references: Doubles | None = None,
    n: int = NEIGHBOURS,
) -> Doubles:
    """Rerank a collection's square matrix, against itself unless `to_references` is given."""
    if to_references is None:
        to_references, among_references = without_self(distances), distances
    return rerank_pairs(
        distances,
        method,
        rows_to_references=to_references,
        columns_to_references=to_references,
        among_references=among_references,
        n=n,
    )


def without_self(distances: Doubles) -> Doubles:
    """A copy of a square matrix in which no track is its own neighbour."""
    if distances.ndim != 2 or distances.shape[0] != distances.shape[1]:
        raise ValueError(f"expected a square distance matrix, not one of shape {distances.shape}")
    return np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
