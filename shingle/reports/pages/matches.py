"""The page for queries and their matches. However large the batch, its size is bounded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from shingle.background.model import shipped_thresholds
from shingle.reports.pages.exhibits import Claim, File, illustrate
from shingle.reports.pages.pictures import tick_seconds
from shingle.reports.pages.rendering import render
from shingle.results import Match, Result
from shingle.settings import Options, Settings

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_ROWS = 2000  # of the overview
MAX_SECTIONS = 100  # queries that get a timeline
MAX_MATCHES = 300  # that are listed under their queries
LANE_CELLS = 1000


@dataclass
class Listed:
    match: Match
    claim: Claim
    lane: list[tuple[int, int]]  # the start and width of each segment, in `LANE_CELLS`


@dataclass
class Section:
    result: Result
    query: File
    listed: list[Listed] = field(default_factory=list)

    @property
    def ticks(self) -> range:
        return range(0, int(0.96 * self.result.seconds) + 1, tick_seconds(self.result.seconds))


def matches_page(
    results: Iterable[Result],
    catalogue: "Catalogue | None" = None,
    *,
    options: Options | None = None,
    locations: Mapping[str, str | os.PathLike[str]] | None = None,
) -> str:
    """A report of `results`, which came from `catalogue` under `options`, or else from `compare`.

    `locations` says where a query's audio is, if not at the path that its result names.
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
    claims = _list_matches(list(sections.values()), catalogue)
    hashed = [section.query for section in sections.values()]
    hashed += [claim.track for claim in claims if not claim.track.sha256]
    illustrate(claims, hashed, settings, thresholds)
    return render(
        "matches.html",
        results=every,
        rows=sorted(ranked[:MAX_ROWS]),
        sections=sections,
        info=info,
        settings=asdict(settings),
        thresholds=thresholds,
        options=asdict(options or Options()),
        lane_cells=LANE_CELLS,
    )


def _interest(result: Result) -> tuple[float, bool]:
    scores = (match.score for match in result.matches if match.kind != "unrelated")
    return max(scores, default=0), bool(result.error)


def _section(result: Result, locations: Mapping[str, str | os.PathLike[str]]) -> Section:
    path = os.fspath(locations.get(result.query, result.query))
    return Section(result, File([path], result.seconds))


def _list_matches(sections: list[Section], catalogue: "Catalogue | None") -> list[Claim]:
    """Fill the sections: every query's best match comes before any query's second."""
    ranked = sorted(
        ((rank, match, s) for s in sections for rank, match in enumerate(s.result.matches)),
        key=lambda row: (row[0], -row[1].score),
    )[:MAX_MATCHES]
    files = _track_files({match.track for _, match, _ in ranked}, catalogue)
    claims = []
    for _, match, section in ranked:
        claim = Claim(section.query, files[match.track], match.segments, match.kind == "cover")
        section.listed.append(Listed(match, claim, _lane(match, section.result)))
        claims.append(claim)
    return claims


def _track_files(paths: set[str], catalogue: "Catalogue | None") -> dict[str, File]:
    if catalogue is None:
        return {path: File([path]) for path in paths}
    tracks = {path: catalogue.track(path) for path in paths}
    return {path: File.of(track) if track else File([]) for path, track in tracks.items()}


def _lane(match: Match, result: Result) -> list[tuple[int, int]]:
    """A bar for each segment, wide enough to see however long the query is."""
    scale = LANE_CELLS / result.seconds
    ends = {round(s.query_start * scale): round(s.query_end * scale) for s in match.segments}
    return [(min(start, LANE_CELLS - 3), max(end - start, 3)) for start, end in ends.items()]
