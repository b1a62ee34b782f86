"""Answer a query: shared audio and covers are searched for in one pass over it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from shingle.arrays import Floats
from shingle.results import Finding, Match, Track
from shingle.retrieval.sweeps import Sweep
from shingle.runtime.threads import Threads
from shingle.search import cover_watch
from shingle.search.copies import Matcher
from shingle.search.snapshot import Snapshot
from shingle.search.tally import Tally
from shingle.settings import Options
from shingle.shingler.listening import Listening
from shingle.shingler.readings import Hearing, hearings
from shingle.shingler.windows import Window, Windower
from shingle.storage.records import LFCC, PCP
from shingle.verdict.combining import combined

Heard = TypeVar("Heard", Hearing, Window)

WINDOW_SECONDS = 6, 60, 6  # of context before a window's core, of the core, and of context after it


class Query:
    """One query of one sound track."""

    def __init__(self, snapshot: Snapshot, options: Options, sweeps: Sequence[Sweep] = ()) -> None:
        """`sweeps` stand in for the mode's own."""
        self._snapshot, self._options = snapshot, options
        aligned = snapshot.settings.aligned
        counted = partial(Tally, snapshot, options)
        self.audio = Matcher(snapshot, options, sweeps) if aligned else counted(LFCC)
        self.covers = cover_watch.CoverWatch(snapshot, options) if aligned else counted(PCP)

    def hear(self, listening: Listening, jobs: int = 1) -> None:
        """Windows are searched by so many threads, and taken in order whatever that number."""
        with Threads(jobs) as threads:
            windows = self._cover_windows(self._cores(listening, threads))
            for _, finish in threads.map(partial(_prepared, self.covers), windows):
                finish()

    def matches(self, seconds: float) -> tuple[Match, ...]:
        """Each track under its strongest relation, best first, after `seconds` of the query."""
        options = self._options
        exposure = self._snapshot.exposure(seconds, options)
        audio, covers = self.audio.findings(exposure), self.covers.findings(exposure)
        findings = {
            track: finding
            for track, finding in combined(audio, covers).items()
            if not finding.segments or _covered_seconds(finding) >= options.min_seconds
        }
        ranked = sorted(
            findings.items(), key=lambda row: (row[1].kind == "unrelated", -row[1].score)
        )
        passed = sum(finding.kind != "unrelated" for finding in findings.values())
        listed = dict(ranked[: max(passed, options.nearest)])
        named = zip(self._snapshot.records_of(list(listed)), listed.values(), strict=True)
        return tuple(_match(record, finding, seconds) for record, finding in named)

    def _cores(self, listening: Listening, threads: Threads) -> Iterator[Floats]:
        """The bands of each window's core, once it has been searched for shared audio."""
        windows = hearings(listening.samples(), self._snapshot.settings, WINDOW_SECONDS)
        for hearing, finish in threads.map(partial(_prepared, self.audio), windows):
            finish()
            core = hearing.bands[hearing.core.start : hearing.core.stop]
            del hearing, finish  # their readings would stay while the next window is searched
            yield core

    def _cover_windows(self, cores: Iterable[Floats]) -> Iterator[Window]:
        windower = Windower(*cover_watch.WINDOW)
        for core in cores:
            if self._options.seeks_covers:
                yield from windower.push(core)
        yield from windower.finish()


def _prepared(search: Any, window: Heard) -> tuple[Heard, Callable[[], None]]:
    """A window, and the part of its search that has to wait for those before it."""
    if isinstance(search, Tally):
        return window, partial(search.add, window)
    return window, search.prepare(window)


def _match(record: Track, finding: Finding, seconds: float) -> Match:
    return Match(
        **vars(finding),
        track=record.path,
        coverage=round(min(_covered_seconds(finding) / seconds, 1), 3),
        tags=record.tags,
        other_paths=record.paths[1:],
        id=record.id,
        metadata=record.metadata,
    )


def _covered_seconds(finding: Finding) -> float:
    return sum(segment.query_end - segment.query_start for segment in finding.segments)
