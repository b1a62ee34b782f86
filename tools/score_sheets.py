"""Score the cue sheets of a `broadcast` task, or the tracklists of a `mix` task.

    python -m tools.score_sheets TASK RESULTS.jsonl

Each figure is printed as a count of those that are right, and of all.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from shingle import Result
from shingle.reports.cuesheets import cue_sheet, totals
from shingle.reports.timecodes import Timecode
from shingle.reports.tracklists import tracklist
from tools.benchmark.score import Observation, Record, ticks

TOTAL_WITHIN_SECONDS = 2


def observe_totals(truth: Record, query: Record, result: Result) -> Iterator[Observation]:
    """A cue is found if half of it is claimed as shared audio of its family.

    Its total is that of its own track, or else the longest of that track's relatives.
    """
    sheet, families = cue_sheet(result, Timecode()), truth["families"]
    listed = {track: float(total.seconds) for track, total in totals(sheet).items()}
    for part in (part for part in query["parts"] if part["known"]):
        relatives = {t: seconds for t, seconds in listed.items() if families[t] == part["family"]}
        claimed = {
            tick
            for cue in sheet.cues
            if cue.use.match.track in relatives and cue.use.kind != "cover"
            for segment in cue.use.segments
            for tick in ticks(vars(segment))
        }
        is_found = 2 * len(claimed.intersection(ticks(part))) >= len(ticks(part))
        yield "cues found", is_found
        if is_found:
            own = (other for other in query["parts"] if other["track"] == part["track"])
            true_seconds = sum(other["query_end"] - other["query_start"] for other in own)
            seconds = relatives.get(part["track"], max(relatives.values()))
            yield (
                "found cues with the right total",
                abs(seconds - true_seconds) <= TOTAL_WITHIN_SECONDS,
            )


def observe_changeovers(truth: Record, query: Record, result: Result) -> Iterator[Observation]:
    """A track that is not in the catalogue should be listed as unidentified, which is None."""
    entries, parts = tracklist(result), query["parts"]
    listed = [entry.use and truth["families"][entry.use.match.track] for entry in entries]
    played = [part["family"] if part["known"] else None for part in parts]
    to_come = iter(played)
    yield "sets in the true order", all(family in to_come for family in listed if family)
    yield "… with no track missing", list(filter(None, listed)) == list(filter(None, played))

    changeovers = list(zip(pairwise(listed), (entry.start for entry in entries[1:]), strict=True))
    inside = set()
    for pair, (going, coming) in zip(pairwise(played), pairwise(parts), strict=True):
        fade = coming["query_start"], going["query_end"]
        hits = {(p, at) for p, at in changeovers if p == pair and fade[0] <= at <= fade[1]}
        inside |= hits
        if any(pair):
            yield "true crossfades with their changeover", bool(hits)
    for changeover in changeovers:
        yield "listed changeovers inside their crossfade", changeover in inside
        if all(changeover[0]):
            yield "… of those between two named tracks", changeover in inside


def score_sheets(truth: Record, results: Iterable[Result]) -> dict[str, tuple[int, int]]:
    observe = {"broadcast": observe_totals, "mix": observe_changeovers}[truth["task"]]
    by_query = {result.query: result for result in results}
    seen = defaultdict(list)
    answered = [query for query in truth["queries"] if query["query"] in by_query]
    for query in answered:
        for name, is_right in observe(truth, query, by_query[query["query"]]):
            seen[name].append(is_right)
    figures = {name: (sum(values), len(values)) for name, values in seen.items()}
    return figures | {"queries with a result": (len(answered), len(truth["queries"]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a built task's folder")
    parser.add_argument("results", type=Path, help="JSON Lines, one object a query")
    args = parser.parse_args()
    truth = json.loads((args.task / "truth.json").read_bytes())
    lines = map(json.loads, args.results.read_bytes().splitlines())
    for name, (right, count) in score_sheets(truth, map(Result.from_dict, lines)).items():
        print(f"{right / count:.2f}  {right:4} of {count:<4} {name}")


if __name__ == "__main__":
    main()
