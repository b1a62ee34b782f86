"""Fit the verdict on shared audio: the chance of a false alarm, and the kind.

Run it after any change to the search, with a new `--out`. The search is steered by the shipped
models, so after a large change run it twice. It takes about half an hour on one core.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from shingle.alignment.copies.stretches import Stretch
from shingle.arrays import Doubles, Ints
from shingle.reranking.passages import PASSAGE_FRAMES, REFERENCES, PassageReferences
from shingle.search.searcher import FolderSearcher
from shingle.storage.database import Database
from shingle.units import FRAME_RATE_HZ
from shingle.verdict import copies as verdict
from shingle.verdict.chance import ChanceModel, Evidence
from shingle.verdict.kinds import SHIPPED_FILE, USES, KindModel
from tools.benchmark.corpus import CACHE
from tools.fitting import fit_tail, fit_weights
from tools.verdict_cases import Case, Cases, Found

EVIDENCE = (
    "strength", "hubness", "count", "warped", "unmasked", "folded", "length", "repeats",
    "sharpness", "tonality", "redundancy", "kinship", "burstiness",
)  # fmt: skip
DOUBTFUL_STRENGTH = 5.5, 16  # a match beyond these teaches nothing about where the line runs
SAME_AUDIO_STRENGTH = 25  # two packages do sometimes hold the same music
HIDDEN_UNITS = 16
WEIGHT_DECAY = 0.5


def is_placed(stretch: Stretch, found: Found) -> bool:
    """Whether it lies in one of the true parts, at the true place in the track."""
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


def fit_chance(cases: list[Case]) -> ChanceModel:
    low, high = DOUBTFUL_STRENGTH
    placed = (
        [own.proof for own in found.stretches if is_placed(own, found)]
        for case in cases
        for found in case.found
    )
    true = [min(proofs).evidence for proofs in placed if proofs]
    true = [evidence for evidence in true if low < evidence["strength"] < high]
    false = [evidence for evidence in mistakes(cases) if low < evidence["strength"]]
    weights = fit_weights(true, false, EVIDENCE)
    strangers = [case for case in cases if case.is_stranger]
    pairs = sum(
        max(case.seconds / verdict.PAIR_QUERY_SECONDS, 1) * case.unrelated_seconds
        for case in strangers
    )
    values = np.array([weights(evidence) for evidence in mistakes(strangers)])
    print(f"{len(true)} faint matches and {len(false)} mistakes; {len(strangers)} strangers")
    return ChanceModel(weights, fit_tail(values, pairs=pairs / verdict.PAIR_TRACK_SECONDS))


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


def fit_kinds(names: list[str], rows: Doubles, uses: Ints) -> KindModel:
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    inputs = np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])
    cut = inputs.shape[1] * HIDDEN_UNITS

    def model(flat: Doubles) -> KindModel:
        return KindModel(
            names, flat[:cut].reshape(-1, HIDDEN_UNITS), flat[cut:].reshape(-1, len(USES))
        )

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        tried = model(flat)
        chances, hidden = tried.chances(inputs[:, :-1]), np.tanh(inputs @ tried.hidden)
        errors = chances - np.eye(len(USES))[uses]
        to_hidden = inputs.T @ (errors @ tried.output[:-1].T * (1 - hidden**2))
        slopes = np.concatenate([to_hidden, hidden.T @ errors, errors.sum(axis=0)], axis=None)
        total = -np.log(chances[np.arange(len(uses)), uses] + 1e-300).sum()
        return total + WEIGHT_DECAY * flat @ flat, slopes + 2 * WEIGHT_DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.2, cut + (HIDDEN_UNITS + 1) * len(USES))
    fitted = model(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 600}).x)
    hidden = fitted.hidden[:-1] / deviation[:, None]
    return replace(fitted, hidden=np.vstack([hidden, fitted.hidden[-1] - mean @ hidden]))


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
    fit_chance([case for cases in sets.values() for case in cases]).write(verdict.MODEL_FILE)
    verdict.shipped_model.cache_clear()

    labelled = [(name, *row) for name, cases in sets.items() for row in labelled_passages(cases)]
    names, uses = list(labelled[0][1]), np.array([use for _, _, use in labelled])
    rows = np.array([list(traits.values()) for _, traits, _ in labelled])
    fit_kinds(names, rows, uses).write(SHIPPED_FILE)
    is_held_out = np.arange(len(rows)) // 10 % 4 == 0
    check = fit_kinds(names, rows[~is_held_out], uses[~is_held_out])
    called = Counter(
        (name, USES[use], check.use(traits))
        for (name, traits, use), is_checked in zip(labelled, is_held_out, strict=True)
        if is_checked
    )
    print(f"Of {len(rows)} passages, a quarter were held out of a second fit:")
    for (name, true, use), count in sorted(called.items()):
        print(f"{count:5} of {name}: {true} called {use}")


if __name__ == "__main__":
    main()
