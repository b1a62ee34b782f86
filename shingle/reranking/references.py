"""Rerank cover distances against a bounded reference set."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from shingle.alignment.covers.sections import Section
from shingle.arrays import Doubles
from shingle.reranking.methods import rerank_pairs
from shingle.settings import CoverSettings, Rerank
from shingle.verdict.cover_model import Calibration, deviations_to_distance

# A reference this near is the track itself, a copy or a cover, and says nothing about chance.
RELATED_DISTANCE = deviations_to_distance(5)
_LOG_DISTANCES = np.linspace(-20, 5, 1001)


class References:
    """Where there are too few, or too few unrelated ones, shipped statistics stand in."""

    def __init__(
        self,
        sections: Sequence[Section],
        distance: Callable[[Section, Section], float],
        calibration: Calibration,
        settings: CoverSettings,
    ) -> None:
        self._sections = sections if len(sections) >= settings.min_references else ()
        self._distance = distance
        self._needed = settings.min_references
        self.typical = calibration.typical_distances(len(self._sections) or settings.references)

    def distances_from(self, section: Section) -> Doubles:
        distances = np.array([self._distance(section, other) for other in self._sections])
        unrelated = distances > RELATED_DISTANCE
        if unrelated.sum() < self._needed:
            return self.typical
        return np.where(unrelated, distances, np.inf)

    def rerank(
        self, distances: Doubles, query: Doubles, tracks: Doubles, method: Rerank
    ) -> tuple[Doubles, Doubles]:
        """The reranked distances, and the plain ones that would give two ordinary tracks the same.

        `query` and the rows of `tracks` are distances to the references. Each method has its own
        scale; the second result is on one scale whatever the method and the number of references.
        """
        among = self._among if method == "occurrence" else None

        def reranked(values: Doubles, row: Doubles, columns: Doubles) -> Doubles:
            result: Doubles = rerank_pairs(
                values,
                method,
                rows_to_references=np.broadcast_to(row, (len(values), len(row))),
                columns_to_references=columns,
                among_references=among,
            )
            return result.ravel()

        after = reranked(distances[None], query, tracks)
        ordinary = reranked(np.exp(_LOG_DISTANCES)[:, None], self.typical, self.typical[None])
        return after, np.exp(np.interp(np.log(after), np.log(ordinary), _LOG_DISTANCES))

    @cached_property
    def _among(self) -> Doubles:
        if not self._sections:
            return np.array([np.roll(self.typical, -row) for row in range(len(self.typical))])
        return np.array([self.distances_from(section) for section in self._sections])
