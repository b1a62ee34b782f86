"""Matches in plain words."""

import re

from shingle.results import Match, Segment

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


def verdict(match: Match, name: str) -> str:
    """Such as "copy of X, 6% faster, 1 semitone up", going by the longest segment."""
    if match.kind == "unrelated":
        return f"no match, but near: {name}"
    longest = max(match.segments, key=lambda s: s.query_end - s.query_start, default=None)
    return ", ".join([f"{match.kind} of {name}", *(alterations(longest) if longest else [])])
