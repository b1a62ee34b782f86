"""The chance of a plain count of shingles, for catalogues that are not `aligned`.

Successive shingles share 29 of their 30 frames, and music repeats itself, so unrelated tracks meet
in bursts, and a count is nothing like Poisson. Those bursts lie just within `x_thresh`. So the
verdict weighs each shingle by its nearness, and the tail of that sum is measured on unrelated music
by `tools/fit_backgrounds.py`: for each space and method of reranking, at two lengths of the query.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, log, log1p, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from shingle.settings import Rerank
from shingle.verdict.chance import Tail

SHIPPED_FILE = Path(__file__).with_name("counts.json")
SHORT_SECONDS, LONG_SECONDS = 10, 60
LEAST_DISTANCE = 5e-5  # half a bit of a sketch


@dataclass(frozen=True)
class Count:
    """What one query met of one track."""

    shingles: int
    nearness: float  # their mean of ln(x_thresh / x)
    degrees_of_freedom: float  # of the background
    hubness: float  # the log of the factor by which the reranker lowers the count
    reranked_distance: float

    @property
    def score(self) -> float:
        """It ranks by the reranked count, whose root is on about the scale of other scores."""
        return sqrt((1 + self.shingles) * exp(-self.hubness))

    @property
    def surprise(self) -> float:
        """The summed logs of how much rarer each is than `x_thresh`: the tail goes with x^(d/2)."""
        return self.shingles * self.nearness * self.degrees_of_freedom / 2

    @property
    def is_recording(self) -> bool:
        """Another performance on the same instrument has LFCC counts too, but less near ones."""
        return bool(self.nearness > _model()["take_nearness"])

    @property
    def value(self) -> float:
        """What the verdict goes by."""
        return log1p(self.surprise) - self.hubness


def nearness(distances: Sequence[float], x_thresh: float) -> float:
    return max(float(np.log(x_thresh / np.maximum(distances, LEAST_DISTANCE)).mean()), 0)


def log_pair_rate(count: Count, seconds: float, *, space: str, method: Rerank) -> float:
    """How often a stranger does as well, for each 10 s of so long a query.

    A long query gathers counts from all over a track. So past the lengths that were measured, the
    rate goes on growing as it did between them.
    """
    short, long = (Tail(**tail).log_rate(count.value) for tail in _model()[space][method])
    growth = log(max(seconds / SHORT_SECONDS, 1)) / log(LONG_SECONDS / SHORT_SECONDS)
    return short + growth * max(long - short, 0)


@cache
def _model() -> dict[str, Any]:
    return dict(json.loads(SHIPPED_FILE.read_text()))
