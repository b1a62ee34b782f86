"""Answer a query: shared audio and covers are searched for in one pass over it."""

from typing import Protocol

from shingle.alignment.copies.matching import Matcher
from shingle.arrays import Floats
from shingle.results import Finding, Match
from shingle.search.cover_watch import CoverWatch
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.shingler.listening import Listening
from shingle.shingler.windows import Window, Windower
from shingle.storage.records import LFCC, PCP
from shingle.verdict.copies import Exposure
from shingle.verdict.counting import Tally

# Frames of context before a window's core, of the core, and of context after it.
AUDIO_WINDOW = 60, 600, 60
COVER_WINDOW = 600, 4200, 0
CLEAR_DISTANCE, FAINT_DISTANCE = 1.4, 1.76


class Pass(Protocol):
    """One kind of search, over the windows of a query."""

    def add(self, window: Window) -> None: ...

    def findings(self, exposure: Exposure) -> dict[int, Finding]: ...


class Query:
    """One query, fed its band magnitudes in blocks."""

    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self._snapshot, self._nearest = snapshot, options.nearest
        lfcc, pcp = (snapshot.finder(s, exact=options.search == "exact") for s in (LFCC, PCP))
        aligned = snapshot.settings.aligned
        self._searches: list[tuple[Windower, Pass]] = []
        if options.mode in ("auto", "cover"):
            covers = CoverWatch(snapshot, options) if aligned else Tally(pcp, "cover")
            self._searches.append((Windower(*COVER_WINDOW if aligned else AUDIO_WINDOW), covers))
        if options.mode != "cover":
            audio = (
                Matcher(lfcc, snapshot.screen, snapshot.signs, options)
                if aligned
                else Tally(lfcc, "copy")
            )
            self._searches.append((Windower(*AUDIO_WINDOW), audio))

    def hear(self, listening: Listening) -> None:
        for block in listening:
            self.push(block.bands)
        self.finish()

    def push(self, bands: Floats) -> None:
        for windower, search in self._searches:
            for window in windower.push(bands):
                search.add(window)

    def finish(self) -> None:
        for windower, search in self._searches:
            for window in windower.finish():
                search.add(window)

    def matches(self, seconds: float) -> tuple[Match, ...]:
        """Each track under its strongest relation, best first, after `seconds` of the query."""
        exposure = self._snapshot.exposure(seconds)
        findings: dict[int, Finding] = {}
        for _, search in self._searches:
            findings = _strongest(findings, search.findings(exposure))
        ranked = sorted(
            findings.items(), key=lambda row: (row[1].kind == "unrelated", -row[1].score)
        )
        passed = sum(finding.kind != "unrelated" for finding in findings.values())
        listed = ranked[: max(passed, self._nearest)]
        return tuple(self._named(track, finding, seconds) for track, finding in listed)

    def _named(self, track: int, finding: Finding, seconds: float) -> Match:
        record = self._snapshot.track(track)
        return Match(
            **vars(finding),
            track=record.path,
            coverage=round(min(_covered_seconds(finding) / seconds, 1), 3),
            tags=record.tags,
            other_paths=record.paths[1:],
            id=record.id,
            metadata=record.metadata,
        )


def _strongest(covers: dict[int, Finding], audio: dict[int, Finding]) -> dict[int, Finding]:
    """Shared audio outranks a cover. Near misses come from one search, so that they compare."""
    merged = dict(covers)
    for track, finding in audio.items():
        if track in covers and covers[track].kind == "cover":
            outranks = finding.kind in ("copy", "remix") and _accounts_for(finding, covers[track])
        else:
            outranks = finding.kind != "unrelated" or not covers
        if outranks:
            merged[track] = finding
    return merged


def _accounts_for(audio: Finding, cover: Finding) -> bool:
    """Whether shared audio is the reason that the harmony agrees.

    A band that plays to a click keeps strict time with the original, but agrees only faintly.
    Another pianist agrees well, but keeps the same time for only a phrase of a longer passage.
    """
    if audio.distance < CLEAR_DISTANCE:
        return True
    return audio.distance < FAINT_DISTANCE and 2 * _covered_seconds(audio) > _covered_seconds(cover)


def _covered_seconds(finding: Finding) -> float:
    return sum(segment.query_end - segment.query_start for segment in finding.segments)
