"""Score `shingle query --format jsonl` output against a task's `truth.json`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import correlate

from tools.benchmark import BenchmarkError
from tools.benchmark import effects as fx

Record = dict[str, Any]
Answers = dict[str, list[Record]]
Figures = dict[str, float]
Observation = tuple[str, bool]
Claim = tuple[str, str, int]  # query, family, tick
STEP = 0.1
PLACED_WITHIN = 0.2
REPEAT_CORRELATION = 0.8
NOT_ON_ONE_LINE = ("reversed", "wow", "dropouts")
COUNTS = ("false alarms", "same-album alarms", "false covers")
SEGMENT_COUNTS = {  # by (claims a cover, names a track of the album that is playing)
    (False, False): "false segments",
    (False, True): "same-album segments",
    (True, False): "false cover segments",
    (True, True): "same-album cover segments",
}


def reported(matches: list[Record]) -> list[Record]:
    """The matches that claim shared audio."""
    return [match for match in matches if match["kind"] in ("copy", "remix")]


def covering(part: Record, match: Record) -> Record | None:
    """The match's segment that overlaps the part most, if it covers half of it."""

    def overlap(segment: Record) -> int:
        return len(set(ticks(part)) & set(ticks(segment)))

    best: Record | None = max(match["segments"], key=overlap, default=None)
    return best if best and 2 * overlap(best) >= len(ticks(part)) else None


def is_placed(part: Record, segment: Record) -> bool:
    """Whether the segment points at the part's true place, or at a repeat of that audio."""
    seconds = part["query_end"] - part["query_start"]
    middle = part["query_start"] + seconds / 2
    span = seconds * part["tempo"]
    claimed = segment["track_start"] + (middle - segment["query_start"]) * segment["tempo"]
    start = claimed - span / 2
    if abs(start - part["track_start"]) <= PLACED_WITHIN:
        return True
    true = fx.read(Path(part["track"]), part["track_start"], span)
    other = fx.read(Path(part["track"]), max(start - PLACED_WITHIN, 0), span + 2 * PLACED_WITHIN)
    if len(other) < len(true):
        return False
    likeness = correlate(other, true, "valid").max()
    return bool(likeness > REPEAT_CORRELATION * len(true) * fx.rms(true) * fx.rms(other))


def observe_segments(part: Record, found: list[Record]) -> Iterator[Observation]:
    source = next((m for m in found if m["track"] == part["track"]), None)
    if source:
        segment = covering(part, source)
        yield "occurrences", bool(segment)
        if segment:
            yield "placed", is_placed(part, segment)
            yield "tempo within 2%", abs(segment["tempo"] / part["tempo"] - 1) <= 0.02
            yield "pitch within 0.3", abs(segment["pitch"] - part["pitch"]) <= 0.3


def observe(truth: Record, query: Record, matches: list[Record]) -> Iterator[Observation]:
    """Hit: the first reported match, the bed's relatives aside, is the source."""
    families, albums, works = truth["families"], truth["albums"], truth["works"]
    part, found = query["parts"][-1], reported(matches)
    present = {p["family"] for p in query["parts"]}
    near = {p["album"] for p in query["parts"]}

    wrong = [albums[m["track"]] for m in found if families[m["track"]] not in present]
    yield "false alarms", any(album not in near for album in wrong)
    yield "same-album alarms", any(album in near for album in wrong)
    covers = [m["track"] for m in matches if m["kind"] == "cover"]
    versions = [track for track in covers if part["work"] and works[track] == part["work"]]
    yield "false covers", any(albums[t] not in near and t not in versions for t in covers)
    if part["work"] and not part["known"]:
        yield "honest called cover", bool(versions)

    if part["known"]:
        beds = present - {part["family"]}
        first = next((m for m in found if families[m["track"]] not in beds), None)
        hit = first is not None and families[first["track"]] == part["family"]
        yield f"hit {query['condition']}", hit
        yield "hit mean", hit
        if first and hit:
            is_sample = truth["task"] in ("remix", "loop", "mashup")
            yield "right kind", first["kind"] == ("remix" if is_sample else "copy")
        for occurrence in query["parts"]:
            if occurrence["known"] and query["condition"] not in NOT_ON_ONE_LINE:
                yield from observe_segments(occurrence, found)


def score_excerpts(truth: Record, answers: Answers) -> Figures:
    """Alarms are counts of queries; every other figure is a share."""
    seen = defaultdict(list)
    for query in truth["queries"]:
        for name, value in observe(truth, query, answers[query["query"]]):
            seen[name].append(value)
    figures = {name: sum(v) / (1 if name in COUNTS else len(v)) for name, v in sorted(seen.items())}
    if any(match["kind"] == "unrelated" for matches in answers.values() for match in matches):
        figures |= score_rankings(truth, answers)
    return figures | {"queries": len(truth["queries"])}


def score_rankings(truth: Record, answers: Answers) -> Figures:
    """Of the order alone, whatever the verdicts. Needs `--nearest`. A family counts once."""
    firsts, pooled = defaultdict(list), []
    for query in truth["queries"]:
        part = query["parts"][-1]
        beds = {other["family"] for other in query["parts"]} - {part["family"]}
        scores: dict[str, float] = {}
        for match in answers[query["query"]]:
            if (family := truth["families"][match["track"]]) not in beds:
                scores.setdefault(family, match["score"])
        if part["known"]:
            for name in ("mean", query["condition"]):
                firsts[f"ranked first {name}"].append(next(iter(scores), None) == part["family"])
        else:
            scores.pop(part["family"], None)
        pooled += [(score, family == part["family"]) for family, score in scores.items()]
    precision = precision_at_70(pooled, len(firsts["ranked first mean"]))
    figures = {name: float(np.mean(seen)) for name, seen in firsts.items()}
    return figures | {"precision at 70% recall": precision}


def precision_at_70(pooled: list[tuple[float, bool]], total: int) -> float:
    """Of all queries' matches, by score, down to where 70% of the `total` true ones are found."""
    found = np.cumsum([right for _, right in sorted(pooled, key=lambda pair: -pair[0])])
    reached = np.flatnonzero(found >= 0.7 * total)
    return float(found[reached[0]] / (reached[0] + 1)) if len(reached) else 0


def ticks(span: Record) -> range:
    return range(round(span["query_start"] / STEP), round(span["query_end"] / STEP))


def score_splices(truth: Record, answers: Answers) -> Figures:
    """Precision and recall of (track, instant) claims, and each cut's distance from an edge."""
    true: set[Claim] = set()
    excused: set[Claim] = set()
    claimed: set[Claim] = set()
    edge_errors = []
    for query in truth["queries"]:
        name = query["query"]
        edges: dict[str, list[float]] = defaultdict(list)
        for match in reported(answers[name]):
            family = truth["families"][match["track"]]
            for segment in match["segments"]:
                claimed |= {(name, family, tick) for tick in ticks(segment)}
                edges[family] += [segment["query_start"], segment["query_end"]]
        for part in query["parts"]:
            instants = {(name, part["family"], tick) for tick in ticks(part)}
            (true if part["known"] else excused).update(instants)
            if part["known"] and (near := edges[part["family"]]):
                cuts = part["query_start"], part["query_end"]
                edge_errors += [min(abs(edge - cut) for edge in near) for cut in cuts]
    claimed -= excused
    right = len(true & claimed)
    return {
        "precision": right / max(len(claimed), 1),
        "recall": right / len(true),
        "f1": 2 * right / (len(true) + len(claimed)),
        "median edge error s": float(np.median(edge_errors or [np.inf])),
    }


def observe_cues(truth: Record, query: Record, matches: list[Record]) -> Iterator[Observation]:
    """A cue is found if half of it is claimed for its family, and whole if nine tenths are."""
    families, parts = truth["families"], query["parts"]
    for match in matches:
        for segment in match["segments"]:
            heard = [part for part in parts if set(ticks(part)) & set(ticks(segment))]
            if families[match["track"]] not in {part["family"] for part in heard}:
                near = truth["albums"][match["track"]] in {part["album"] for part in heard}
                alarm = "false covers" if match["kind"] == "cover" else "false alarms"
                yield "same-album alarms" if near else alarm, True
    for part in (part for part in parts if part["known"]):
        own = [match for match in matches if families[match["track"]] == part["family"]]
        true = set(ticks(part))
        claims = [true & set(ticks(s)) for match in reported(own) for s in match["segments"]]
        share = len(set().union(*claims)) / len(true)
        yield f"found {part['condition']}", share >= 0.5
        yield "found mean", share >= 0.5
        if share >= 0.5:
            yield "whole", share >= 0.9
            yield "in one segment", max(map(len, claims)) >= 0.9 * share * len(true)
        source = next((match for match in own if match["track"] == part["track"]), None)
        if source and any(true & set(ticks(segment)) for segment in source["segments"]):
            yield "right kind", source["kind"] == "copy"


def score_cues(truth: Record, answers: Answers) -> Figures:
    """Alarms are counts of segments. The cues' seconds are also scored as a splice's are."""
    seen: dict[str, list[bool]] = defaultdict(list, {name: [] for name in COUNTS})
    for query in truth["queries"]:
        for name, value in observe_cues(truth, query, answers[query["query"]]):
            seen[name].append(value)
    figures = {name: sum(v) / (1 if name in COUNTS else len(v)) for name, v in sorted(seen.items())}
    return figures | score_splices(truth, answers)


def score_strangers(truth: Record, answers: Answers) -> Figures:
    """Counts of false segments, each judged against the part that it overlaps most."""
    (query,) = truth["queries"]
    parts = query["parts"]
    starts, ends = (np.array([p[edge] for p in parts]) for edge in ("query_start", "query_end"))
    counts = dict.fromkeys(SEGMENT_COUNTS.values(), 0)
    for match in answers[query["query"]]:
        track, is_cover = match["track"], match["kind"] == "cover"
        if match["kind"] == "unrelated":
            continue
        # A claim without a place still counts, against the opening speech.
        for segment in match["segments"] or parts[:1]:
            start, end = segment["query_start"], segment["query_end"]
            playing = parts[np.argmax(np.minimum(ends, end) - np.maximum(starts, start))]
            if truth["families"][track] != playing["family"]:
                counts[SEGMENT_COUNTS[is_cover, truth["albums"][track] == playing["album"]]] += 1
    return {**counts, "hours": ends[-1] / 3600}


def judged(truth: Record, answers: Answers) -> Iterator[tuple[int, list[tuple[Record, bool]]]]:
    """Per query that has other versions: their number, and its ranking without the query itself."""
    works = truth["families"]
    for query in truth["queries"]:
        others = [m for m in answers[query["query"]] if m["track"] != query["query"]]
        if versions := list(works.values()).count(query["work"]) - 1:
            yield versions, [(m, works.get(m["track"]) == query["work"]) for m in others]


def score_covers(truth: Record, answers: Answers) -> Figures:
    """Every track against all the others. Needs `--nearest 100`."""
    rankings = list(judged(truth, answers))
    total = sum(versions for versions, _ in rankings)
    precisions = []
    for versions, ranking in rankings:
        ranks = 1 + np.flatnonzero([right for _, right in ranking])
        precisions.append(np.sum(np.arange(1, len(ranks) + 1) / ranks) / versions)
    pooled = [pair for _, ranking in rankings for pair in ranking]
    verdicts = [right for match, right in pooled if match["kind"] != "unrelated"]
    return {
        "map": float(np.mean(precisions)),
        "top1": float(np.mean([bool(ranking) and ranking[0][1] for _, ranking in rankings])),
        "precision at 70% recall": precision_at_70([(m["score"], r) for m, r in pooled], total),
        "verdict precision": float(np.mean(verdicts or [False])),
        "verdict recall": sum(verdicts) / total,
        "called shared audio": len(reported([match for match, _ in pooled])),
    }


SCORERS = {
    "piano": score_covers,
    "folders": score_covers,
    "splice": score_splices,
    "strangers": score_strangers,
    "broadcast": score_cues,
    "mix": score_cues,
    "montage": score_cues,
}


def read_answers(results: Path) -> Answers:
    """Each query's matches, from JSON Lines."""
    rows = map(json.loads, results.read_text().splitlines())
    return {row["query"]: row.get("matches", []) for row in rows}


def score(truth: Record, answers: Answers) -> Figures:
    """The task's figures. A query without an answer has no matches."""
    for query, matches in answers.items():
        if len({match["track"] for match in matches}) < len(matches):
            raise BenchmarkError(f"a track is listed twice for {query}")
    figures = SCORERS.get(truth["task"], score_excerpts)(truth, defaultdict(list, answers))
    return {name: float(value) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a built task's folder")
    parser.add_argument("results", type=Path, help="JSON Lines, one object a query")
    args = parser.parse_args()
    truth = json.loads((args.task / "truth.json").read_text())
    try:
        figures = score(truth, read_answers(args.results))
    except BenchmarkError as error:
        parser.error(str(error))
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
