"""Measure how hubs distort a square matrix of track distances, as Pohle et al. do.

A track's n-occurrence is the number of other tracks that have it among their n nearest. It
averages n; a hub's is far higher, and a never-similar track's is zero.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from shingle.arrays import Doubles, Ints
from shingle.reranking.methods import rerank, without_self
from shingle.settings import Rerank

OCCURRENCE_NEIGHBOURS = 20
VOTERS = (1, 5, 10, 20)
SAMPLED_TRIANGLES = 100_000
LISTED_HUBS = 5


@dataclass(frozen=True)
class HubReport:
    """The figures for one distance matrix. Tracks are named by their row."""

    highest_occurrence: int
    occurrence_deviation: float
    occurrence_skewness: float
    worst_hubs: tuple[tuple[int, int], ...]  # (track, n-occurrence), worst first
    never_similar: tuple[int, ...]
    triangle_violations: float  # share of triples
    knn_accuracy: dict[int, float]  # by k, for each k that the collection is large enough for


def nearest_neighbours(distances: Doubles, n: int) -> Ints:
    """Each track's n nearest other tracks (or all of them), nearest first."""
    order = np.argsort(without_self(distances), axis=1, kind="stable")
    return order[:, : min(n, len(distances) - 1)]


def occurrences(distances: Doubles, *, n: int = OCCURRENCE_NEIGHBOURS) -> Ints:
    return np.bincount(nearest_neighbours(distances, n).ravel(), minlength=len(distances))


def triangle_violations(distances: Doubles, *, seed: int = 0) -> float:
    """The share of sampled triples of tracks whose longest side exceeds the sum of the others."""
    if len(distances) < 3:
        return 0.0
    a, b, c = np.random.default_rng(seed).integers(len(distances), size=(3, SAMPLED_TRIANGLES))
    sides = np.stack([distances[a, b], distances[b, c], distances[c, a]])
    short, middle, long = np.sort(sides[:, (a != b) & (b != c) & (c != a)], axis=0)
    return float(np.mean(long > (short + middle) * (1 + 1e-9)))


def knn_accuracy(distances: Doubles, labels: Sequence[Hashable], *, k: int) -> float:
    """Leave-one-out accuracy of a vote by the k nearest tracks. The nearer label wins a tie."""
    votes = (Counter(labels[i] for i in row) for row in nearest_neighbours(distances, k))
    right = [v.most_common(1)[0][0] == label for v, label in zip(votes, labels, strict=True)]
    return float(np.mean(right))


def hub_report(
    distances: Doubles, labels: Sequence[Hashable], *, n: int = OCCURRENCE_NEIGHBOURS
) -> HubReport:
    if len(distances) < 2:
        raise ValueError(f"hubs need at least 2 tracks, not {len(distances)}")
    counts = occurrences(distances, n=n)
    deviation = float(counts.std())
    worst = np.argsort(-counts, kind="stable")[:LISTED_HUBS]
    return HubReport(
        highest_occurrence=int(counts.max()),
        occurrence_deviation=deviation,
        occurrence_skewness=float(np.mean((counts - counts.mean()) ** 3)) / (deviation or 1) ** 3,
        worst_hubs=tuple((int(track), int(counts[track])) for track in worst),
        never_similar=tuple(np.flatnonzero(counts == 0).tolist()),
        triangle_violations=triangle_violations(distances),
        knn_accuracy={k: knn_accuracy(distances, labels, k=k) for k in VOTERS if k < len(labels)},
    )


def compare_methods(
    distances: Doubles,
    labels: Sequence[Hashable],
    *,
    to_references: Doubles | None = None,
    among_references: Doubles | None = None,
) -> dict[Rerank, HubReport]:
    """A report before reranking, then one after each method. References are as for `rerank`."""
    return {
        method: hub_report(
            rerank(
                distances, method, to_references=to_references, among_references=among_references
            ),
            labels,
        )
        for method in get_args(Rerank)
    }
