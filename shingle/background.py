"""The chi-squared model of distances between shingles of unrelated tracks (Casey et al., 2008).

A distance is x = 2 − 2·cos. A scaled chi-squared with d degrees of freedom is a gamma distribution
of shape d/2. SciPy is imported late: a query only reads thresholds that are already stored.
"""

from dataclasses import dataclass
from math import expm1, log, log1p

import numpy as np

from shingle.arrays import Doubles


@dataclass(frozen=True)
class Background:
    """The distances of random pairs, and how many shingles a typical track has in the index."""

    mean: float
    degrees_of_freedom: float
    track_shingles: float

    @classmethod
    def fit(cls, distances: Doubles, *, track_shingles: float) -> "Background":
        """The maximum-likelihood model: its shape a solves ln a − ψ(a) = ln mean − mean ln."""
        from scipy.optimize import brentq
        from scipy.special import digamma

        mean = float(np.mean(distances))
        gap = log(mean) - float(np.mean(np.log(distances)))
        # 1/(2a) < ln a − ψ(a) < 1/a brackets the root.
        shape = brentq(lambda a: log(a) - digamma(a) - gap, 0.49 / gap, 1 / gap)
        return cls(mean, 2 * float(shape), track_shingles)

    def quantile(self, share: float) -> float:
        """The distance that this share of random pairs falls below."""
        from scipy.special import gammaincinv

        shape = self.degrees_of_freedom / 2
        return float(self.mean / shape * gammaincinv(shape, share))

    def x_thresh(self, false_positive_rate: float) -> float:
        """The distance within which a shingle meets an unrelated track at the given rate."""
        return self.quantile(-expm1(log1p(-false_positive_rate) / self.track_shingles))
