"""Fit the shipped statistics of the cover search on the benchmark's music.

Pairs come from different packages, so that none is a copy or a cover. Each track takes part whole
and as two excerpts. Run it after any change to the profiles or the alignment:

    python -m tools.fit_covers
"""

import argparse
from collections.abc import Sequence
from math import log
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from shingle.alignment.covers.sections import Section, align, is_telling
from shingle.arrays import Doubles, Ints
from shingle.settings import CoverSettings, Settings
from shingle.shingler.collecting import ProfileCollector
from shingle.shingler.listening import Listening
from shingle.shingler.pcp import Profiles
from shingle.verdict.cover_model import (
    SHIPPED_FILE,
    Calibration,
    deviations_to_distance,
    predictors,
    strength,
)
from tools.benchmark.build import MUSIC
from tools.benchmark.corpus import load_tracks

EXCERPT_PROFILES = ((30, 80), (80, 300))
TAIL_SHARE = 0.004
QUANTILES = 32


def fit(
    tracks: Sequence[Profiles], packages: Sequence[str], settings: CoverSettings, *, pairs: int
) -> Calibration:
    rng = np.random.default_rng(0)
    groups = np.unique(packages, return_inverse=True)[1]
    sections, owners = _excerpts(tracks, settings, rng)
    chosen = [(sections[a], sections[b]) for a, b in _unrelated(groups[owners], pairs, rng).T]
    alignments = [align(a, b, settings) for a, b in chosen]
    strengths = np.array([strength(alignment) for alignment in alignments])
    design = np.array([predictors(a, b) for a, b in chosen])

    mean_weights = np.linalg.lstsq(design, strengths)[0]
    excess = strengths - design @ mean_weights
    # Only the upper side can raise a false alarm, so it alone sets the deviation.
    spread_weights = _fit_log_deviation(design[excess > 0], excess[excess > 0])
    deviations = excess * np.exp(-design @ spread_weights)
    quantiles = np.quantile(deviations, 1 - (np.arange(QUANTILES) + 0.5) / QUANTILES)

    telling = [
        is_telling(*pair, found, settings) for pair, found in zip(chosen, alignments, strict=True)
    ]
    *tail, edge = np.sort(deviations[telling])[::-1][: int(TAIL_SHARE * len(chosen)) + 1]
    tail_scale = float(np.mean(tail) - edge)
    return Calibration(
        mean_weights=mean_weights.tolist(),
        log_deviation_weights=spread_weights.tolist(),
        distance_quantiles=[deviations_to_distance(value) for value in quantiles],
        tail_centre=float(edge) + tail_scale * log(len(tail) / len(chosen)),
        tail_scale=tail_scale,
    )


def _excerpts(
    tracks: Sequence[Profiles], settings: CoverSettings, rng: np.random.Generator
) -> tuple[list[Section], list[int]]:
    sections, owners = [], []
    for owner, track in enumerate(tracks):
        lengths = [int(rng.integers(low, high)) for low, high in EXCERPT_PROFILES]
        for length in (settings.section_profiles, *lengths):
            start = int(rng.integers(max(len(track) - length, 0) + 1))
            section = Section.prepare(track.cut(start, start + length), settings)
            if section.sounding >= settings.min_sounding_profiles:
                sections.append(section)
                owners.append(owner)
    return sections, owners


def _unrelated(groups: Ints, draws: int, rng: np.random.Generator) -> Ints:
    pairs = rng.integers(len(groups), size=(2, draws))
    return pairs[:, groups[pairs[0]] != groups[pairs[1]]]


def _fit_log_deviation(design: Doubles, excess: Doubles) -> Doubles:
    """The maximum-likelihood weights for half-normal values."""

    def loss(weights: Doubles) -> float:
        logs = design @ weights
        return float(np.mean(logs + np.square(excess * np.exp(-logs)) / 2))

    return np.asarray(minimize(loss, np.zeros(design.shape[1])).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/shingle-benchmark")
    parser.add_argument("--pairs", type=int, default=40_000)
    arguments = parser.parse_args()
    settings = Settings()
    music = [track for track in load_tracks(MUSIC, arguments.cache) if track.in_catalogue]
    tracks = []
    for track in music:
        collector = ProfileCollector(settings.covers)
        for block in Listening(track.path, settings):
            collector.push(block.bands)
        tracks.append(collector.finish())
    packages = [track.album for track in music]
    calibration = fit(tracks, packages, settings.covers, pairs=arguments.pairs)
    SHIPPED_FILE.write_text(calibration.to_json())


if __name__ == "__main__":
    main()
