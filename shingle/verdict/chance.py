"""From named evidence to a score and the chance of a false alarm, for every kind of match.

A model weighs the evidence into one value, and knows how often unrelated pairs reach that value.
That *pair rate* is kept as a logarithm, since a clear match has one far below any float.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import exp, expm1, log, pi, sqrt
from pathlib import Path
from statistics import NormalDist

import numpy as np

Evidence = Mapping[str, float]
SPACES = 2  # shared audio and covers each get an equal part of the accepted risk


@dataclass(frozen=True)
class Weights:
    """A linear model of named evidence."""

    constant: float
    by_name: dict[str, float]

    def __call__(self, evidence: Evidence) -> float:
        return self.constant + sum(w * evidence[name] for name, w in self.by_name.items())


@dataclass(frozen=True)
class Tail:
    """How often unrelated pairs reach a value: as counted, and past that an exponential."""

    values: list[float]  # rising
    log_rates: list[float]
    scale: float  # past the last value, the rate falls by a factor of e over this much

    def log_rate(self, value: float) -> float:
        beyond = max(value - self.values[-1], 0) + min(value - self.values[0], 0)
        return float(np.interp(value, self.values, self.log_rates)) - beyond / self.scale


@dataclass(frozen=True)
class ChanceModel:
    weights: Weights
    tail: Tail

    def log_pair_rate(self, evidence: Evidence) -> float:
        return self.tail.log_rate(self.weights(evidence))

    @classmethod
    def read(cls, file: Path) -> "ChanceModel":
        stored = json.loads(file.read_text())
        return cls(Weights(**stored["weights"]), Tail(**stored["tail"]))

    def write(self, file: Path) -> None:
        rounded = json.loads(json.dumps(asdict(self)), parse_float=lambda x: round(float(x), 4))
        file.write_text(json.dumps(rounded, indent=1) + "\n")


@dataclass(frozen=True)
class Exposure:
    """How many opportunities a search gave to chance, and the risk that is accepted."""

    query_seconds: float
    catalogue_seconds: float
    catalogue_tracks: int
    false_alarm_rate: float


def false_alarm_chance(log_pair_rate: float, pairs: float) -> float:
    """That a query which is tried against so many unrelated tracks gets as good a match."""
    return -expm1(-SPACES * pairs * exp(min(log_pair_rate, 0)))


def score(log_pair_rate: float) -> float:
    """The standard deviations of a Gaussian that are exceeded as rarely: one scale for all."""
    if log_pair_rate > -700:
        return -NormalDist().inv_cdf(-expm1(-exp(min(log_pair_rate, 3))))
    return sqrt(-2 * log_pair_rate - log(-4 * pi * log_pair_rate))  # the tail's asymptote
