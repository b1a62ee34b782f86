"""Rerank cover distances against a bounded reference set."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from shingle.alignment.covers.sections import Section
from shingle.arrays import Doubles
from shingle.reranking.methods import rerank_to_scale
from shingle.settings import Rerank

# A reference this near (5 deviations) is a copy or a cover, and says nothing about chance.
RELATED_DISTANCE = 0.2865
MIN_REFERENCES = 16


class References:
    """Where there are too few, or too few unrelated ones, shipped statistics stand in."""

    def __init__(
        self,
        sections: Sequence[Section],
        distance: Callable[[Section, Section], float],
        typical_distances: Callable[[int], Doubles],
    ) -> None:
        self._sections = sections if len(sections) >= MIN_REFERENCES else ()
        self._distance = distance
        self.typical = typical_distances(len(self._sections) or 2 * MIN_REFERENCES)

    def distances_from(self, section: Section) -> Doubles:
        distances = np.array([self._distance(section, other) for other in self._sections])
        unrelated = distances > RELATED_DISTANCE
        if unrelated.sum() < MIN_REFERENCES:
            return self.typical
        return np.where(unrelated, distances, np.inf)

    def rerank(
        self, distances: Doubles, query: Doubles, tracks: Doubles, method: Rerank
    ) -> tuple[Doubles, Doubles]:
        """As `rerank_to_scale`. `query` and `tracks` hold distances to the references."""
        among = self._among if method == "occurrence" else None
        return rerank_to_scale(
            distances, method, query=query, tracks=tracks, typical=self.typical, among=among
        )

    @cached_property
    def _among(self) -> Doubles:
        if not self._sections:
            return np.array([np.roll(self.typical, -row) for row in range(len(self.typical))])
        return np.array([self.distances_from(section) for section in self._sections])
