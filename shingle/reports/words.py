"""Matches in plain words."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from shingle.results import Match, Relation, Segment

RELATIONS: dict[Relation, str] = {
    "identical": "is the same file as",
    "encoding": "is another encoding of",
    "edit": "is an edit of",
    "contained": "is contained in",
}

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


def alterations(segment: Segment) -> list[str]:
    """How the query differs from the track, such as "6% faster" and "1 semitone up"."""
    words = []
    if percent := round(100 * abs(segment.tempo - 1)):
        words.append(f"{percent}% {'faster' if segment.tempo > 1 else 'slower'}")
    if (semitones := round(abs(segment.pitch), 1)) >= 0.2:
        unit = "semitone" if semitones == 1 else "semitones"
        words.append(f"{semitones:g} {unit} {'up' if segment.pitch > 0 else 'down'}")
    return words


def name(match: Match) -> str:
    return title(match.tags) if "title" in match.tags else PurePath(match.track).name


def longest(segments: Iterable[Segment], count: int) -> list[Segment]:
    """Up to `count` of the segments, in the order of the query."""
    by_length = sorted(segments, key=lambda part: part.query_start - part.query_end)
    return sorted(by_length[:count], key=lambda part: part.query_start)


def verdict(match: Match) -> str:
    """Such as "copy of X, 6% faster, 1 semitone up", going by the longest segment."""
    if match.kind == "unrelated":
        return f"no match, but near: {name(match)}"
    changes = [word for segment in longest(match.segments, 1) for word in alterations(segment)]
    return ", ".join([f"{match.kind} of {name(match)}", *changes])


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
    """Smaller chances than one in a million are a model's extrapolation, and not worth quoting."""
    if chance < 1e-6:
        return "under 1 in a million"
    return f"about 1 in {float(f'{1 / chance:.1g}'):,.0f}" if chance < 0.5 else "likely"
