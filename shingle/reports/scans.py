"""A scan's pairs in words, and as text, JSON and CSV."""

import json
from dataclasses import asdict
from typing import TextIO

from shingle.reports import words
from shingle.reports.passages import by_kind, passages
from shingle.reports.spreadsheets import write_rows
from shingle.reports.words import counted, plain, span
from shingle.results import RelatedPair, Scan, Segment, Track
from shingle.results.matches import covered_seconds
from shingle.units import clock

COLUMNS = (
    "track", "other", "kind", "sampler", "seconds", "track_times", "other_times", "score",
    "false_alarm_chance", "heard",
    "track_id", "track_title", "track_artist", "track_isrc",
    "other_id", "other_title", "other_artist", "other_isrc",
)  # fmt: skip
MAX_PASSAGES = 5  # of a pair, in the table


def relation(pair: RelatedPair) -> str:
    """What `track` is to `other`. Only a sample has a direction."""
    if pair.score is None:
        return "is the same file as"
    if pair.sampler:
        return "samples" if pair.sampler == pair.track else "is sampled by"
    return {
        "copy": "has the same recording as",
        "remix": "shares a sample with",
        "cover": "is the same piece as",
    }[pair.kind]


def lengths(pair: RelatedPair) -> str:
    """Such as "copy for 0:12, cover for 2:40": a cover's minutes are not the recording's."""
    kinds = by_kind(pair).items()
    return ", ".join(f"{kind} for {clock(covered_seconds(parts))}" for kind, parts in kinds)


def remarks(part: Segment, pair: RelatedPair) -> list[str]:
    return [*([f"as a {part.kind}"] if part.kind != pair.kind else []), *words.alterations(part)]


def about(track: Track) -> str:
    """Its title and the user's id, as far as they are known."""
    known = words.title(words.credits(track)), track.id and f"id {track.id}"
    return ", ".join(filter(None, known))


def summary(scan: Scan) -> str:
    pairs, tracks = counted(len(scan.pairs), "related pair"), counted(scan.scanned, "track")
    earlier = scan.scanned - scan.searched
    return f"Found {pairs} for {tracks}" + (f" ({earlier:,} searched earlier)." if earlier else ".")


def write_table(scan: Scan, stream: TextIO) -> None:
    for pair in scan.pairs:
        first, second = (
            f"{path}  ({known})" if (known := about(scan.tracks[path])) else path
            for path in (pair.track, pair.other)
        )
        score = "" if pair.score is None else f", score {pair.score:.1f}"
        unheard = "" if pair.heard else ", from stored features"
        lines = [first, f"  {relation(pair)}", f"  {second}"]
        lines.append(f"    {lengths(pair)}{score}{unheard}")
        parts = [passage.outline for passage in passages(pair.segments)]
        for part in words.longest(parts, MAX_PASSAGES):
            here, there = (
                span(part.query_start, part.query_end),
                span(part.track_start, part.track_end),
            )
            lines.append(
                ", ".join([f"    {here:>11} is {there} of the other", *remarks(part, pair)])
            )
        lines += [f"    and {len(parts) - MAX_PASSAGES} shorter"] if parts[MAX_PASSAGES:] else []
        print(*map(plain, lines), sep="\n", end="\n\n", file=stream)


def write_jsonl(scan: Scan, stream: TextIO) -> None:
    for pair in scan.pairs:
        print(json.dumps(asdict(pair)), file=stream)


def write_csv(scan: Scan, stream: TextIO) -> None:
    """A row for each pair."""
    write_rows((_row(pair, scan) for pair in scan.pairs), COLUMNS, stream)


def _row(pair: RelatedPair, scan: Scan) -> dict[str, object]:
    parts = [passage.outline for passage in passages(pair.segments)]
    credits = {
        f"{side}_{name}": value
        for side, path in (("track", pair.track), ("other", pair.other))
        for name, value in words.credits(scan.tracks[path]).items()
    }
    return {
        **vars(pair),
        **credits,
        "seconds": round(pair.seconds, 1),
        "track_times": " ".join(span(part.query_start, part.query_end) for part in parts),
        "other_times": " ".join(span(part.track_start, part.track_end) for part in parts),
        "heard": "yes" if pair.heard else "",
    }
