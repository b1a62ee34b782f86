"""What was found, how sure that is and what it means, for a reader who is no engineer."""

from shingle.reports import words
from shingle.reports.passages import found
from shingle.results import Match, Result
from shingle.units import clock

STRONG_CHANCE = 1e-3  # the default rate of false alarms

# By `standing`: what the file does, and what follows from it.
_FINDINGS = {
    "copy": "This file plays this very recording {where}",
    "remix": "This file uses audio from this recording inside other music {where}",
    "sampled": "This track samples the file, and not the other way round: it uses what is heard"
    " {where}",
    "cover": "This file holds another performance of the same piece {where}",
}


def standing(match: Match) -> str:
    """The match's kind, or "sampled" where it is the track that is the remix."""
    return "sampled" if match.kind == "remix" and match.samples_query else match.kind


def file_standing(result: Result) -> str:
    matches = found(result)
    return standing(matches[0]) if matches else "error" if result.error else "unrelated"


def headline(result: Result) -> str:
    """A whole file in one line."""
    if not (matches := found(result)):
        return f"No match in the {clock(result.seconds)} of audio searched."
    first = words.verdict(matches[0])
    more = f"; and {words.counted(len(matches) - 1, 'other track')}" if matches[1:] else ""
    return f"{first[0].upper()}{first[1:]}{more}."


def finding(match: Match, result: Result) -> str:
    if match.kind == "unrelated":
        return "This is no match. It is listed only as one of the nearest tracks."
    seconds = clock(match.coverage * result.seconds)
    where = f"for {seconds} ({words.percent(match.coverage)} of the file)"
    altered = words.all_alterations(match) or f"at the {words.UNALTERED}"
    return f"{_FINDINGS[standing(match)].format(where=where)}, {altered}."


def strength(match: Match) -> str:
    chance = match.false_alarm_chance
    if chance < words.LEAST_CHANCE:
        return "Very strong"
    return "Strong" if chance <= STRONG_CHANCE else "Weak"


def sureness(match: Match) -> str:
    odds = words.odds(match.false_alarm_chance)
    return f"The chance that unrelated music would match this well is {odds}."
