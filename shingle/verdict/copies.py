"""From the stretches in which a query follows one track, to a verdict on their shared audio."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from shingle.alignment.copies.stretches import Proof, Stretch, disjoint
from shingle.arrays import Doubles
from shingle.reranking.passages import strength_to_distance
from shingle.results import Finding, Kind, Segment
from shingle.units import FRAME_RATE_HZ
from shingle.verdict import chance
from shingle.verdict.chance import ChanceModel, Evidence, Exposure
from shingle.verdict.kinds import Use, traits, use_of
from shingle.verdict.network import Network

MODEL_FILE = Path(__file__).with_name("copies.json")
BAR_FILE = Path(__file__).with_name("bar.json")
BAR_STRENGTHS = 4, 26  # bounded, so that no odd passage makes a clear match doubtful
TYPICAL_FILE = Path(__file__).with_name("typical.json")
# A *pair* is this much of a query with this much of the catalogue.
PAIR_QUERY_SECONDS, PAIR_TRACK_SECONDS = 10, 180
MIN_CATALOGUE_SECONDS = 36_000  # a smaller one is no safer: each of its tracks is searched harder
PROVEN_TRACKS = 10  # a proven track is searched as hard as so many others
GAP_FRAMES = 80  # within a passage, between one stretch and the next
JUMP_FRAMES = 30  # and from the line of one to that of the next
JUMPED_GAIN = 3.5  # chance gains less than this, at the best of the places that a jump can reach
SAME_LINE_FRAMES = 0.7
FAINT_SHARE = 1 / 3  # of its neighbour's likeness, below which a stretch is not borne out


@cache
def shipped_model() -> ChanceModel:
    return ChanceModel.read(MODEL_FILE)


@cache
def shipped_bar() -> Network:
    return Network.read(BAR_FILE)


def bars(logits: Doubles) -> Doubles:
    """The strength that chance can reach: low in noise, and high between two pianos."""
    low, high = BAR_STRENGTHS
    return np.asarray(low + (high - low) / (1 + np.exp(-logits)))


@cache
def typical_strengths() -> list[float]:
    """Of an ordinary passage with unrelated references, in order."""
    strengths: list[float] = json.loads(TYPICAL_FILE.read_text())
    return strengths


def pairs(query_seconds: float, catalogue_seconds: float) -> float:
    tracks = max(catalogue_seconds, MIN_CATALOGUE_SECONDS) / PAIR_TRACK_SECONDS
    return tracks * max(query_seconds / PAIR_QUERY_SECONDS, 1)


def proof_of(evidence: Evidence, reranking: float = 1) -> Proof:
    """`reranking` is the factor by which Pohle's method changes the distance.

    Evidence that was not gathered counts as none.
    """
    evidence = {**evidence, **{name: 0.0 for name in shipped_bar().names if name not in evidence}}
    evidence["bar"] = float(bars(shipped_bar()(evidence))[0])
    distance = float(strength_to_distance(evidence["strength"]))
    return Proof(shipped_model().log_pair_rate(evidence), evidence, distance, reranking * distance)


def passages(found: Sequence[Stretch], exposure: Exposure) -> list[list[Stretch]]:
    """The runs of stretches, each going on from the last, that hold a proven one.

    Once a track is proven, its other passages have only that track's chances to be coincidences.
    """
    tries = pairs(exposure.query_seconds, exposure.catalogue_seconds)
    own_tries = PROVEN_TRACKS * max(exposure.query_seconds / PAIR_QUERY_SECONDS, 1)

    def passes(stretch: Stretch, among: float) -> bool:
        rate = stretch.proof.log_pair_rate
        return chance.false_alarm_chance(rate, among) <= exposure.false_alarm_rate

    if not any(passes(stretch, tries) for stretch in found):
        return []
    parts = disjoint(found)
    kept = [passes(part, own_tries) for part in parts]
    for order in (range(len(parts)), range(len(parts))[::-1]):
        last = None
        for n in order:
            if last and not kept[n] and parts[n].likeness > FAINT_SHARE * last.likeness:
                pair = sorted([last, parts[n]], key=lambda part: part.start)
                is_clear = parts[n].gains.sum() >= JUMPED_GAIN
                kept[n] = _goes_on(*pair) and (is_clear or _is_on_line(*pair))
            last = parts[n] if kept[n] else last
    runs: list[list[Stretch]] = []
    for part in (part for part, is_kept in zip(parts, kept, strict=True) if is_kept):
        if not (runs and _goes_on(runs[-1][-1], part)):
            runs.append([part])
        elif _is_on_line(runs[-1][-1], part):
            runs[-1][-1] = runs[-1][-1].joined(part)
        else:
            runs[-1].append(part)
    return [[part.trimmed() for part in run] for run in runs]


def passage_traits(
    runs: Sequence[Sequence[Stretch]],
    found: Sequence[Stretch],
    exposure: Exposure,
    track_frames: int,
) -> list[dict[str, float]]:
    timeline, frames = (
        [part for run in runs for part in run],
        exposure.query_seconds * FRAME_RATE_HZ,
    )
    return [
        traits(run, timeline, found, query_frames=frames, track_frames=track_frames) for run in runs
    ]


def judge(
    found: Sequence[Stretch], best: Proof, exposure: Exposure, *, track_frames: int, shingles: int
) -> Finding:
    """Another performance is left to the search for covers, whose evidence is made for it."""
    tries = pairs(exposure.query_seconds, exposure.catalogue_seconds)
    runs = passages(found, exposure)
    every_trait = passage_traits(runs, found, exposure, track_frames)
    uses = [use_of(row) for row in every_trait]
    shared = [
        (min(part.proof for part in run), n)
        for n, run in enumerate(runs)
        if uses[n] != "performance"
    ]
    proof, main = min(shared, default=(best, None))
    unrelated = finding_of(best, tries, shingles)
    if (
        main is None
        or (finding := finding_of(proof, tries, shingles)).false_alarm_chance
        > exposure.false_alarm_rate
    ):
        return replace(unrelated, false_alarm_chance=1) if runs else unrelated
    segments = tuple(
        segment_of(part, _kind(uses[n]), exposure.query_seconds, track_frames)
        for _, n in shared
        for part in runs[n]
    )
    kind: Kind = "copy" if any(segment.kind == "copy" for segment in segments) else "remix"
    shown = {name: every_trait[main][name] for name in ("likeness", "wander", "held")}
    return replace(
        finding,
        kind=kind,
        segments=segments,
        evidence=finding.evidence | _rounded(shown),
        samples_query=kind == "remix" and uses[main] == "sampled",
    )


def finding_of(proof: Proof, tries: float, shingles: int) -> Finding:
    """With no claim made."""
    rate = proof.log_pair_rate
    return Finding(
        "unrelated", chance.score(rate), (), shingles, proof.distance, proof.reranked_distance,
        chance.false_alarm_chance(rate, tries), evidence=_rounded(proof.evidence),
    )  # fmt: skip


def segment_of(stretch: Stretch, kind: Kind, query_seconds: float, track_frames: int) -> Segment:
    """A frame stands for half a step either side of its centre."""
    ends = [max(stretch.start - 0.5, 0), min(stretch.stop - 0.5, query_seconds * FRAME_RATE_HZ)]
    places = [stretch.at(end) for end in ends]
    tempo = (places[1] - places[0]) / (ends[1] - ends[0])
    inside = [min(max(place, 0), track_frames - 1) for place in places]
    ends = [end + (i - place) / tempo for end, place, i in zip(ends, places, inside, strict=True)]
    query_start, query_end, track_start, track_end = (f / FRAME_RATE_HZ for f in [*ends, *inside])
    return Segment(query_start, query_end, track_start, track_end, tempo, stretch.pitch, kind)


def _goes_on(earlier: Stretch, later: Stretch) -> bool:
    return later.start - earlier.stop <= GAP_FRAMES and earlier.jump_to(later) <= JUMP_FRAMES


def _is_on_line(earlier: Stretch, later: Stretch) -> bool:
    return earlier.jump_to(later) <= SAME_LINE_FRAMES + 0.01 * (later.start - earlier.stop)


def _rounded(evidence: Evidence) -> dict[str, float]:
    """The last digits depend on how many threads a library uses."""
    return {name: round(value, 2) for name, value in evidence.items()}


def _kind(use: Use) -> Kind:
    return "copy" if use == "copy" else "remix"
