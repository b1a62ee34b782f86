"""Fit the verdict on shared audio: the chance of a false alarm, and the kind.

Run it after any change to the search, with a new `--out`. The search is steered by the shipped
models, so after a large change run it twice. It takes about half an hour on one core.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from operator import itemgetter
from pathlib import Path

import numpy as np
from scipy.special import expit, log_softmax

from shingle.alignment.copies.stretches import Stretch
from shingle.arrays import Doubles
from shingle.reranking.passages import PASSAGE_FRAMES, REFERENCES, PassageReferences
from shingle.search.searcher import FolderSearcher
from shingle.storage.database import Database
from shingle.units import FRAME_RATE_HZ
from shingle.verdict import copies as verdict
from shingle.verdict.chance import ChanceModel, Evidence, Weights
from shingle.verdict.kinds import PERFORMANCE_FILE, USES, USES_FILE, Networks, use_of
from shingle.verdict.network import Network
from tools.benchmark.corpus import CACHE
from tools.fitting import fit_network, fit_tail
from tools.verdict_cases import Case, Cases, Found

TRAITS = (
    "hubness", "count", "warped", "unmasked", "folded", "length", "repeats", "sharpness",
    "tonality", "redundancy", "kinship", "burstiness",
)  # fmt: skip
LEAST_STRENGTH = 5.5  # a fainter match teaches nothing about where the bar lies
SAME_AUDIO_STRENGTH = 25  # two packages do sometimes hold the same music
TRUE_WEIGHT = 3  # faint true matches are few, beside the mistakes
LOG_ODDS_PER_STRENGTH = 2.5
USE_WEIGHTS = 4, 1, 1  # copies are far commoner among users' files than among these cases
PIANO_TRAITS = "near", "far"  # they would tell a performance by its instrument
MARGIN = Weights(0, {"strength": 1, "bar": -1})


def is_placed(stretch: Stretch, found: Found) -> bool:
    """Whether it lies in one of the true parts, at the true place in the track."""
    if not found.parts:
        return True
    middle = (stretch.start + stretch.stop) / 2
    second, place = middle / FRAME_RATE_HZ, stretch.at(middle) / FRAME_RATE_HZ
    return any(
        abs(part["track_start"] + part["tempo"] * (second - part["query_start"]) - place) < 0.3
        for part in found.parts
    )


def mistakes(cases: list[Case]) -> list[Evidence]:
    unrelated = [found for case in cases for found in case.found if found.is_unrelated]
    shared = {f.track for f in unrelated if f.best.evidence["strength"] > SAME_AUDIO_STRENGTH}
    return [found.best.evidence for found in unrelated if found.track not in shared]


def fit_bar(cases: list[Case]) -> Network:
    """The strength that best parts true matches from mistakes, given their other traits."""
    placed = (
        [own.proof.evidence for own in found.stretches if is_placed(own, found)]
        for case in cases
        for found in case.found
        if found.use not in (None, "performance")
    )
    true, false = (
        [evidence for evidence in group if evidence["strength"] > LEAST_STRENGTH]
        for group in (
            (max(own, key=itemgetter("strength")) for own in placed if own),
            mistakes(cases),
        )
    )
    print(f"{len(true)} matches and {len(false)} mistakes")
    strengths = np.array([[evidence["strength"]] for evidence in true + false])
    signs = LOG_ODDS_PER_STRENGTH * np.repeat([[1], [-1]], [len(true), len(false)], axis=0)
    weights, (low, high) = np.where(signs > 0, TRUE_WEIGHT, 1), verdict.BAR_STRENGTHS

    def loss(logits: Doubles) -> tuple[float, Doubles]:
        bars = verdict.bars(logits)
        margins = signs * (strengths - bars)
        slopes = weights * expit(-margins) * signs * (bars - low) * (high - bars) / (high - low)
        return float(np.sum(weights * np.logaddexp(0, -margins))), slopes

    return fit_network(true + false, TRAITS, loss, units=(4, 1), decay=5)


def fit_chance(cases: list[Case]) -> ChanceModel:
    """How often strangers clear the shipped bar, and by how much."""
    strangers = [case for case in cases if case.is_stranger]
    pairs = sum(
        max(case.seconds / verdict.PAIR_QUERY_SECONDS, 1) * case.unrelated_seconds
        for case in strangers
    )
    values = np.array([MARGIN(verdict.proof_of(own).evidence) for own in mistakes(strangers)])
    print(f"{len(strangers)} strangers")
    return ChanceModel(
        MARGIN, fit_tail(values, pairs=pairs / verdict.PAIR_TRACK_SECONDS, highest=100)
    )


def labelled_passages(cases: list[Case]) -> Iterator[tuple[dict[str, float], int]]:
    """The traits of each passage that today's chance model would prove, and its true use."""
    for found in (found for case in cases for found in case.found if found.use):
        stretches = [
            replace(own, proof=verdict.proof_of(own.proof.evidence)) for own in found.stretches
        ]
        runs = verdict.passages(stretches, found.exposure)
        rows = verdict.passage_traits(runs, stretches, found.exposure, found.track_frames)
        for run, row in zip(runs, rows, strict=True):
            start, end = run[0].start / FRAME_RATE_HZ, run[-1].stop / FRAME_RATE_HZ
            inside = (own["query_start"] < end and start < own["query_end"] for own in found.parts)
            if found.use and (not found.parts or any(inside)):
                yield row, USES.index(found.use)


def fit_kinds(labelled: Sequence[tuple[dict[str, float], int]]) -> Networks:
    traits, uses = [row for row, _ in labelled], np.array([use for _, use in labelled])
    is_played = uses == USES.index("performance")
    signs, true = np.where(is_played, 1, -1)[:, None], np.diag(USE_WEIGHTS)[uses[~is_played]]

    # Among these cases few performances are faint, but a real band's cover always is.
    weights = np.where(signs > 0, [[(0.35 / row["likeness"]) ** 1.5] for row in traits], 1)

    def played_loss(logits: Doubles) -> tuple[float, Doubles]:
        total = np.vdot(weights, np.logaddexp(0, -signs * logits))
        return float(total), -weights * signs * expit(-signs * logits)

    def shared_loss(logits: Doubles) -> tuple[float, Doubles]:
        logs = log_softmax(logits, axis=1)
        return -float(np.vdot(true, logs)), np.exp(logs) * true.sum(axis=1)[:, None] - true

    names, shared = list(traits[0]), list(compress(traits, ~is_played))
    return (
        fit_network(
            traits,
            [n for n in names if n not in PIANO_TRAITS],
            played_loss,
            units=(6, 1),
            decay=1.5,
        ),
        fit_network(shared, names, shared_loss, units=(10, len(USES) - 1), decay=1.2),
    )


def typical_strengths(catalogue: Path) -> list[float]:
    """The median, over passages of the other tracks, of their strengths with the references."""
    with FolderSearcher(Database(catalogue)).searching() as snapshot:
        tracks = list(map(snapshot.signs, snapshot.ids()))
    references = PassageReferences(tracks[:REFERENCES], [0])
    passages = (signs[len(signs) // 3 :][:PASSAGE_FRAMES] for signs in tracks[REFERENCES:])
    medians: list[float] = (
        np.median([np.sort(references.strengths(p)) for p in passages], axis=0).round(3).tolist()
    )
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pop909", type=Path, required=True, help="holds the folders 001 to 909")
    parser.add_argument("--out", type=Path, default=Path("out/verdict"), help="for the cases")
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    sets = dict(Cases(args.out.resolve(), args.cache, args.pop909).sets())
    verdict.TYPICAL_FILE.write_text(
        json.dumps(typical_strengths(args.out / "music.shingle")) + "\n"
    )
    every_case = [case for cases in sets.values() for case in cases]
    fit_bar(every_case).write(verdict.BAR_FILE)
    verdict.shipped_bar.cache_clear()
    fit_chance(every_case).write(verdict.MODEL_FILE)
    verdict.shipped_model.cache_clear()

    labelled = [(name, row) for name, cases in sets.items() for row in labelled_passages(cases)]
    performance, shared = fit_kinds([row for _, row in labelled])
    performance.write(PERFORMANCE_FILE)
    shared.write(USES_FILE)
    check = fit_kinds([row for n, (_, row) in enumerate(labelled) if n // 10 % 4])
    called = Counter(
        (name, USES[use], use_of(traits, check))
        for n, (name, (traits, use)) in enumerate(labelled)
        if not n // 10 % 4
    )
    print(f"Of {len(labelled)} passages, a quarter were held out of a second fit:")
    for (name, true, use), count in sorted(called.items()):
        print(f"{count:5} of {name}: {true} called {use}")


if __name__ == "__main__":
    main()
