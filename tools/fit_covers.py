"""Fit all that the cover search ships, on the benchmark's music and on rendered covers.

Run it after any change to the profiles, the alignment or the evidence:

    python -m tools.fit_covers POP909

POP909 is the folder of that name in github.com/music-x-lab/POP909-Dataset. Rendering needs
fluidsynth. Each stage writes its file, which the next one uses.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from shingle.alignment.covers.notes import FILTER_FILE, LOWERED, folded, unpacked
from shingle.alignment.covers.sections import Section, align
from shingle.arrays import Doubles, Floats
from shingle.retrieval.shortlist import Candidate
from shingle.search.covers import SECTION_PROFILES, CoverSearch, Inquiry, Performance, has_music
from shingle.settings import Options, Settings
from shingle.shingler.details import signs_of
from shingle.shingler.listening import Listening
from shingle.shingler.pcp import CLASSES
from shingle.units import FRAME_RATE_HZ
from shingle.verdict.chance import ChanceModel, Evidence
from shingle.verdict.cover_model import (
    CALIBRATION_FILE,
    CHANCE_FILE,
    Calibration,
    deviations_to_distance,
    predictors,
    strength,
)
from tools.arrangements import Arrangement, arrangements
from tools.benchmark.build import MUSIC
from tools.benchmark.corpus import load_tracks
from tools.fitting import fit_tail, fit_weights

SETTINGS = Settings()
# Later songs are left for evaluation. 18 has the melody of 17, and 103 much of that of 101.
SONGS = [song for song in range(1, 151) if song not in (18, 103)]
EXCERPT_PROFILES = ((30, 80), (80, 300))
CALIBRATION_PAIRS = 40_000
QUANTILES = 32
FILTER_RIDGE = 0.05
# Rendered songs are of one idiom and one arranger, and far more alike than recorded ones. They
# teach the weights what a shared chord sequence looks like, but say nothing of how often it occurs.
RENDERED_STRANGERS = 16


@dataclass(frozen=True)
class Recording:
    heard: Performance
    group: str  # the recordings of different groups are unrelated


def recording(path: Path, group: str) -> Recording:
    bands = np.concatenate([block.bands for block in Listening(path, SETTINGS)])
    return Recording(Performance.of(bands, SETTINGS.covers), group)


def fit_note_filter(pairs: Sequence[tuple[Performance, Performance, Doubles]]) -> Doubles:
    """Canonical correlation of two versions' frames, the same in every key.

    A pair's third part has a row for each pair of frames that play the same moment of the score.
    """
    width = LOWERED.shape[1]
    total, shared = np.zeros((width, width)), np.zeros((width, width))
    for *versions, frames in pairs:
        a, b = (
            _folded_signs(version).take(at, 0, mode="clip")
            for version, at in zip(versions, frames.T.astype(int), strict=True)
        )
        cross = max((a.T @ b)[LOWERED], key=lambda in_key: float(in_key.trace()))
        total += a.T @ a + b.T @ b
        shared += cross + cross.T
    total, shared = (np.sum([m[np.ix_(k, k)] for k in LOWERED], axis=0) for m in (total, shared))
    variances, axes = np.linalg.eigh(total)
    whitening = axes * (variances + FILTER_RIDGE * variances.mean()) ** -0.5 @ axes.T
    correlations, axes = np.linalg.eigh(whitening @ shared @ whitening)
    matrix: Doubles = whitening @ (axes * np.sqrt(np.maximum(correlations, 0))) @ axes.T
    return np.asarray(matrix[::CLASSES] / np.abs(matrix).max())


def same_moments(a: Arrangement, b: Arrangement) -> Doubles:
    """Pairs of frames, one of each arrangement."""
    ours, theirs = (
        x.score_seconds_at(np.arange(0, x.seconds[-1], 1 / FRAME_RATE_HZ)) for x in (a, b)
    )
    return np.argwhere(np.abs(ours[:, None] - theirs) < 0.5 / FRAME_RATE_HZ).astype(float)


def fit_calibration(music: Sequence[Recording], rng: Generator, *, pairs: int) -> Calibration:
    parts = [
        (section, track.group)
        for track in music
        for excerpt in _excerpts(track.heard, rng)
        if has_music(section := Section.prepare(excerpt.profiles, SETTINGS.covers))
    ]
    drawn = [(parts[a], parts[b]) for a, b in rng.integers(len(parts), size=(pairs, 2))]
    chosen = [(a, b) for (a, ours), (b, theirs) in drawn if ours != theirs]
    strengths = np.array([strength(align(a, b)) for a, b in chosen])
    design = np.array([predictors(a, b) for a, b in chosen])

    mean_weights = np.linalg.lstsq(design, strengths)[0]
    excess = strengths - design @ mean_weights
    # Only the upper side can raise a false alarm, so it alone sets the deviation.
    spread_weights = _fit_log_deviation(design[excess > 0], excess[excess > 0])
    deviations = excess * np.exp(-design @ spread_weights)
    quantiles = np.quantile(deviations, 1 - (np.arange(QUANTILES) + 0.5) / QUANTILES)
    distances = [deviations_to_distance(value) for value in quantiles]
    return Calibration(mean_weights.tolist(), spread_weights.tolist(), distances)


def searched(
    music: Sequence[Recording], rng: Generator, *, strangers: int
) -> Iterator[tuple[Evidence, bool]]:
    """The evidence of pairs as a query finds it, and whether they are of one group.

    Each recording, whole and as excerpts, meets its own group and some earlier recordings.
    """
    tracks = [track.heard.cut(0, SECTION_PROFILES) for track in music]
    signs = [signs_of(track.details) for track in tracks]
    references = rng.permutation(len(music))[: SETTINGS.covers.references]
    search = CoverSearch(
        lambda track: tracks[track].profiles,
        lambda: [tracks[track].profiles for track in references],
        SETTINGS.covers,
    )
    for number, query in enumerate(music):
        is_akin = np.array([track.group == query.group for track in music])
        for excerpt in _excerpts(query.heard, rng):
            inquiry = Inquiry(search, excerpt, signs.__getitem__)
            if not inquiry.has_music:
                continue
            others = rng.permutation(np.flatnonzero(~is_akin[:number]))[:strangers]
            chosen = {*others.tolist(), *np.flatnonzero(is_akin).tolist()} - {number}
            found = list(inquiry.compare(map(Candidate, sorted(chosen))))
            every = {"nearest": len(found), "leaders": len(found)}
            for match in inquiry.matches(found, Options().rerank, **every):
                yield match.evidence, bool(is_akin[match.track])


def fit_chance(
    covers: Sequence[Evidence], recorded: Sequence[Evidence], rendered: Sequence[Evidence] = ()
) -> ChanceModel:
    """From covers, and from unrelated pairs of two sorts.

    The weights come from pairs that got a second opinion, since only those are in doubt.
    """
    every = covers, [*recorded, *rendered]
    true, false = ([case for case in cases if case["notes"]] for cases in every)
    weights = fit_weights(true, false, list(covers[0]))
    values = np.array([weights(case) for case in recorded])
    return ChanceModel(weights, fit_tail(values, pairs=len(values)))


def _folded_signs(version: Performance) -> Floats:
    return folded(unpacked(signs_of(version.details)), version.profiles.tuning_semitones)


def _excerpts(track: Performance, rng: Generator) -> Iterator[Performance]:
    for length in (SECTION_PROFILES, *(int(rng.integers(*span)) for span in EXCERPT_PROFILES)):
        start = int(rng.integers(max(len(track.profiles) - length, 0) + 1))
        yield track.cut(start, start + length)


def _fit_log_deviation(design: Doubles, excess: Doubles) -> Doubles:
    """The maximum-likelihood weights for half-normal values."""

    def loss(weights: Doubles) -> float:
        logs = design @ weights
        return float(np.mean(logs + np.square(excess * np.exp(-logs)) / 2))

    return np.asarray(minimize(loss, np.zeros(design.shape[1])).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pop909", type=Path)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/shingle-benchmark")
    arguments = parser.parse_args()
    recorded = [recording(track.path, track.album) for track in load_tracks(MUSIC, arguments.cache)]
    scores = list(arrangements(arguments.pop909, arguments.cache, songs=SONGS))
    rendered = [recording(score.path, score.song) for score in scores]

    pairs = [
        (rendered[n].heard, rendered[n + 1].heard, same_moments(*scores[n : n + 2]))
        for n in range(0, len(scores), 2)
    ]
    FILTER_FILE.write_text(json.dumps(fit_note_filter(pairs).round(3).tolist()) + "\n")
    calibration = fit_calibration(recorded, np.random.default_rng(0), pairs=CALIBRATION_PAIRS)
    CALIBRATION_FILE.write_text(calibration.to_json())

    rng = np.random.default_rng(1)
    of_recordings = list(searched(recorded, rng, strangers=len(recorded)))
    of_renders = list(searched(rendered, rng, strangers=RENDERED_STRANGERS))
    covers = [evidence for evidence, is_akin in of_renders if is_akin]
    unrelated = [[e for e, is_akin in own if not is_akin] for own in (of_recordings, of_renders)]
    fit_chance(covers, *unrelated).write(CHANCE_FILE)
    print(f"{len(covers)} covers and {sum(map(len, unrelated))} unrelated pairs")


if __name__ == "__main__":
    main()
