"""Matches in plain words."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from shingle.reports.passages import Run, altered_alike, by_kind, passages
from shingle.reports.passages import longest as longest
from shingle.results import Kind, Match, Relation, Segment, Track
from shingle.units import clock

RELATIONS: dict[Relation, str] = {
    "identical": "is the same file as",
    "encoding": "is another encoding of",
    "edit": "is an edit of",
    "contained": "is contained in",
}
CREDITS = ("title", "artist", "composer", "publisher", "isrc")
UNALTERED = "same tempo and pitch"
MAX_ALTERATIONS = 3  # that are spelt out in one line
LEAST_CHANCE = 1e-6  # smaller ones are a model's extrapolation, and not worth quoting

# Controls could move a terminal's cursor or break a line; direction marks could reorder one.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """A user's text, with control characters spelt out."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def title(tags: dict[str, str]) -> str:
    """Artist and title, as far as the tags give them."""
    return " – ".join(tags[key] for key in ("artist", "title") if key in tags)


def credits(match: Match | Track) -> dict[str, str]:
    """Those of `CREDITS` that are known: from the user's labels, or else from the file's tags."""
    known = match.tags | {key.lower(): value for key, value in match.metadata.items() if value}
    return {key: known[key] for key in CREDITS if known.get(key)}


def other_labels(match: Match) -> dict[str, str]:
    return {key: value for key, value in match.metadata.items() if key.lower() not in CREDITS}


def name(match: Match) -> str:
    known = credits(match)
    return title(known) if "title" in known else PurePath(match.track).name


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """The end of each path: its file's name, and as few folders as tell it from the others."""
    parts = {path: PurePath(path).parts or (path,) for path in paths}
    endings = Counter(own[-n:] for own in set(parts.values()) for n in range(1, len(own) + 1))
    short = {}
    for path, own in parts.items():
        unique = (own[-n:] for n in range(1, len(own)) if endings[own[-n:]] == 1)
        short[path] = str(PurePath(*next(unique, own)))
    return short


def alterations(segment: Segment) -> list[str]:
    """How the query differs from the track, such as "6% faster" and "1 semitone up"."""
    words = ["reversed"] if segment.tempo < 0 else []
    if percent := round(100 * (abs(segment.tempo) - 1)):
        words.append(f"{abs(percent)}% {'faster' if percent > 0 else 'slower'}")
    if (semitones := round(abs(segment.pitch), 1)) >= 0.2:
        unit = "semitone" if semitones == 1 else "semitones"
        words.append(f"{semitones:g} {unit} {'up' if segment.pitch > 0 else 'down'}")
    return words


def all_alterations(match: Match, kind: Kind) -> str:
    """Such as "6% faster", or "in parts: same tempo and pitch; 19% faster". Empty if none.

    They are the borrower's: the track's, where it is the track that samples the query.
    """
    distinct: list[Segment] = []
    for passage in sorted(passages(by_kind(match).get(kind, ())), key=lambda run: -run.seconds):
        part = passage.outline
        if is_sampled(match, kind):
            part = replace(part, tempo=1 / part.tempo, pitch=-part.pitch)
        if not any(altered_alike(part, other) for other in distinct):
            distinct.append(part)
    named = [", ".join(alterations(part)) for part in longest(distinct, MAX_ALTERATIONS)]
    if len(named) < 2:
        return "".join(named)
    more = ["and others"] if len(distinct) > MAX_ALTERATIONS else []
    return "in parts: " + "; ".join([*(words or UNALTERED for words in named), *more])


def is_sampled(match: Match, kind: Kind) -> bool:
    """Whether, in the parts of that kind, it is the track that is the remix."""
    return kind == "remix" and match.samples_query


def relation(match: Match, kind: Kind | None = None) -> str:
    """What the query is to the track, over the whole match or a part of another `kind`."""
    kind = kind or match.kind
    return "sampled by" if is_sampled(match, kind) else f"{kind} of"


def verdict(match: Match) -> str:
    """Such as "copy of X, 6% faster, 1 semitone up"."""
    if match.kind == "unrelated":
        return f"no match, but near: {name(match)}"
    altered = all_alterations(match, match.kind)
    if altered and is_sampled(match, match.kind):
        altered = f"which plays it {altered}"
    main = ", ".join(filter(None, [f"{relation(match)} {name(match)}", altered]))
    others = (kind for kind in by_kind(match) if kind != match.kind)
    return "; elsewhere ".join([main, *(f"{relation(match, kind)} it" for kind in others)])


def span(start: float, end: float, dash: str = "-") -> str:
    return f"{clock(start)}{dash}{clock(end)}"


def remarks(passage: Run, match: Match) -> list[str]:
    """What sets a passage apart: a kind of its own, its alterations, and its sound track."""
    part = passage.outline
    kind = [] if part.kind == match.kind else [f"{relation(match, part.kind)} it"]
    stream = [] if part.stream is None else [f"on stream {part.stream}"]
    looped = ["looped"] if passage.is_looped else []
    return [*kind, *looped, *alterations(part), *stream]


def labels(match: Match) -> list[str]:
    """The id and metadata that the user gave the track."""
    pairs = [*([("id", match.id)] if match.id else []), *match.metadata.items()]
    return [f"{key}: {value}" for key, value in pairs]


def evidence(match: Match) -> str:
    """An exact search for covers counts no shingles, and a zero would read as lack of evidence."""
    count = f"{counted(match.shingles, 'shingle')}, " if match.shingles else ""
    distances = f"distance {match.distance:.2f} ({match.reranked_distance:.2f} reranked)"
    return f"score {match.score:.1f}, {count}{distances}"


def percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{share:.0%}"


def odds(chance: float) -> str:
    if chance < LEAST_CHANCE:
        return "under 1 in a million"
    return f"about 1 in {float(f'{1 / chance:.1g}'):,.0f}" if chance < 0.5 else "high"
