"""The page for queries and their matches. However large the batch, its size is bounded."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from shingle.background.model import shipped_thresholds
from shingle.reports.pages.exhibits import Claim, File, illustrate
from shingle.reports.pages.names import Names
from shingle.reports.pages.pictures import tick_seconds
from shingle.reports.pages.rendering import render
from shingle.reports.passages import Run, first_second, found
from shingle.reports.tracklists import is_long
from shingle.reports.words import plain
from shingle.results import Match, Result
from shingle.settings import Options, Settings

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_ROWS = 2000  # of the overview
MAX_SECTIONS = 100  # queries that get a timeline
MAX_MATCHES = 300  # that are listed under their queries
LANE_CELLS = 1000
LEAST_BAR_CELLS = 6  # wide enough to see and to click, however long the query is


@dataclass
class Listed:
    match: Match
    claim: Claim


@dataclass
class Section:
    result: Result
    query: File
    listed: list[Listed] = field(default_factory=list)

    @property
    def ticks(self) -> range:
        return range(0, int(0.96 * self.result.seconds) + 1, tick_seconds(self.result.seconds))

    def bars(self, passages: Iterable[Run]) -> list[tuple[int, int]]:
        """Their starts and widths on the timeline, in `LANE_CELLS`: one at most for each cell."""
        scale, last = LANE_CELLS / self.result.seconds, LANE_CELLS - LEAST_BAR_CELLS
        ends = {round(run.start * scale): round(run.end * scale) for run in passages}
        return [
            (min(start, last), max(end - start, LEAST_BAR_CELLS)) for start, end in ends.items()
        ]


def matches_page(
    results: Iterable[Result],
    catalogue: "Catalogue | None" = None,
    *,
    options: Options | None = None,
    locations: Mapping[str, str | os.PathLike[str]] | None = None,
    original: str | os.PathLike[str] | None = None,
    full_paths: bool = False,
    warn: Callable[[str], None] = warnings.warn,
) -> str:
    """A report of `results`, which came from `catalogue` under `options`, or else from `compare`.

    `locations` says where a query's audio is, if not at the path that its result names.
    `original` is the second file of `compare`. `warn` hears of each track that cannot be played.
    """
    every = list(results)
    # What has to be left out of a large batch is first the queries with nothing to say.
    ranked = sorted(range(len(every)), key=lambda number: _interest(every[number]), reverse=True)
    sections = {
        number: _section(every[number], locations or {})
        for number in sorted(ranked[:MAX_SECTIONS])
        if len(every) == 1 or not every[number].error
    }
    info = None if catalogue is None else catalogue.info()
    settings = info.settings if info else Settings()
    thresholds = info.thresholds if info else shipped_thresholds(settings)
    compared = os.path.abspath(original) if original else None  # noqa: PTH100 (as `compare` does)
    claims, tracks = _list_matches(list(sections.values()), catalogue)
    if compared:
        tracks.setdefault(compared, File([compared]))
    files = [*(section.query for section in sections.values()), *tracks.values()]
    illustrate(claims, [file for file in files if not file.sha256], settings, thresholds)
    for path, file in tracks.items():
        if file.problem and file.wanted:
            warn(plain(f"the page cannot play {path}: {file.problem}"))
    return render(
        "matches.html",
        results=every,
        rows=sorted(ranked[:MAX_ROWS]),
        sections=sections,
        names=Names(every, full_paths=full_paths, original=compared),
        original=tracks[compared] if compared else None,
        info=info,
        settings=asdict(settings),
        thresholds=thresholds,
        options=asdict(options or Options()),
        lane_cells=LANE_CELLS,
    )


def _interest(result: Result) -> tuple[float, bool]:
    scores = (match.score for match in found(result))
    return max(scores, default=0), bool(result.error or result.warnings)


def _section(result: Result, locations: Mapping[str, str | os.PathLike[str]]) -> Section:
    path = os.fspath(locations.get(result.query, result.query))
    return Section(result, File([path], result.seconds))


def _list_matches(
    sections: list[Section], catalogue: "Catalogue | None"
) -> tuple[list[Claim], dict[str, File]]:
    """Fill the sections: every query's best match comes before any query's second.

    Returns the claims in that order, and their tracks' files by path.
    """
    ranked = sorted(
        ((rank, match, s) for s in sections for rank, match in enumerate(s.result.matches)),
        key=lambda row: (row[0], -row[1].score),
    )[:MAX_MATCHES]
    claims, tracks = [], {}
    for _, match, section in ranked:
        if match.track not in tracks:
            tracks[match.track] = _track_file(match.track, catalogue)
        claims.append(Claim(section.query, tracks[match.track], match.segments))
        section.listed.append(Listed(match, claims[-1]))
    for section in sections:
        if is_long(section.result):
            section.listed.sort(key=lambda entry: first_second(entry.match))
    return claims, tracks


def _track_file(path: str, catalogue: "Catalogue | None") -> File:
    if catalogue is None:
        return File([path])
    track = catalogue.track(path)
    return File.of(track) if track else File([])
