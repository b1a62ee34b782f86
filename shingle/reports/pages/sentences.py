"""What was found, how sure that is and what it means, for a reader who is no engineer."""

from shingle.reports import words
from shingle.reports.passages import by_kind, found, passages
from shingle.results import Kind, Match, RelatedPair, Result
from shingle.results.matches import covered_seconds
from shingle.units import clock

STRONG_CHANCE = 1e-3  # the default rate of false alarms

# By `standing`: what the file does, and what follows from it.
_FINDINGS = {
    "copy": "this file plays this very recording for {share},",
    "remix": "this file uses audio from this recording inside other music for {share},",
    "sampled": "this track samples the file, and not the other way round: it takes {share},"
    " and plays it",
    "cover": "this file holds another performance of the same piece for {share},",
}
# By the names in a match's `evidence`. docs/method.md and docs/covers.md define them exactly.
EVIDENCE = {
    "strength": "how far the fine detail of the two sounds agrees, beyond chance",
    "hubness": "how much strength is taken away, since these passages resemble much other music",
    "bar": "the strength that chance can reach, for a passage of this sort",
    "count": "how many short pieces of the track the index found (a logarithm)",
    "length": "how long the agreement lasts (a logarithm)",
    "repeats": "how many repeats were added up (a logarithm)",
    "warped": "whether it was found by trying other tempos and pitches",
    "unmasked": "whether it was found by turning speech or noise down",
    "folded": "whether it was found by adding up the rounds of a loop",
    "sharpness": "the share of the agreement that is lost a tenth of a second out of step",
    "tonality": "the share that the notes alone account for",
    "redundancy": "how much both sides repeat themselves, as a held chord does",
    "kinship": "how well the file also agrees with other moments of the track",
    "burstiness": "the share of the agreement that lies in its best fifth",
    "likeness": "how alike the two sound: 0 for unrelated music, and less under other sound",
    "wander": "how much the timing strays: near 0 in a copy, and more in another performance",
    "held": "how much the rest of the sound holds notes, as music does and speech does not",
    "harmony": "how far the chords follow each other alike, beyond chance",
    "notes": "how much better the notes fit in step than in the wrong places",
    "contrast": "how much better the pair fits than with the file played backwards",
}


def standing(match: Match, kind: Kind | None = None) -> str:
    """The kind, by default the match's, or "sampled" where it is the track that is the remix."""
    kind = kind or match.kind
    return "sampled" if words.is_sampled(match, kind) else kind


def file_standing(result: Result) -> str:
    matches = found(result)
    return standing(matches[0]) if matches else "error" if result.error else "unrelated"


def headline(result: Result) -> str:
    """A whole file in one line."""
    if not (matches := found(result)):
        return f"No match in the {clock(result.seconds)} of audio searched."
    more = f"; and {words.counted(len(matches) - 1, 'other track')}" if matches[1:] else ""
    return _sentence(words.verdict(matches[0]) + more)


def finding(match: Match, result: Result) -> str:
    """A sentence for each kind, so that a cover's minutes are never claimed for the recording."""
    if match.kind == "unrelated":
        return "This is no match. It is listed only as one of the nearest tracks."
    clauses = []
    for kind, segments in by_kind(match).items():
        seconds = covered_seconds(segments)
        share = f"{clock(seconds)} ({words.percent(seconds / result.seconds)} of the file)"
        altered = words.all_alterations(match, kind) or f"at the {words.UNALTERED}"
        clauses.append(f"{_FINDINGS[standing(match, kind)].format(share=share)} {altered}")
    return _sentence(". Elsewhere, ".join(clauses))


def strength(match: Match | RelatedPair) -> str:
    chance = match.false_alarm_chance
    if chance < words.LEAST_CHANCE:
        return "Very strong"
    return "Strong" if chance <= STRONG_CHANCE else "Weak"


def sureness(match: Match) -> str:
    """The chance is that of the best passage, and the others may be fainter."""
    how = "as well as the strongest passage" if passages(match.segments)[1:] else "this well"
    odds = words.odds(match.false_alarm_chance)
    return f"The chance that unrelated music would match {how} is {odds}."


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
