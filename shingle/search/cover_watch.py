"""Run the cover search over a query of any length, a few minutes at a time."""

from dataclasses import replace
from functools import partial

from shingle.results import Finding, Kind, Segment
from shingle.retrieval.shortlist import Candidate, shortlist
from shingle.search.covers import CoverMatch
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.shingler.pcp import Profiles, pitch_classes
from shingle.shingler.windows import Window
from shingle.storage.records import PCP
from shingle.units import FRAME_RATE_HZ
from shingle.verdict.copies import Exposure


class CoverWatch:
    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self._snapshot, self._options = snapshot, options
        self._settings = snapshot.settings.covers
        self._found: dict[int, Finding] = {}
        self._searches = 0

    def add(self, window: Window) -> None:
        profiles = Profiles.from_pitch_classes(
            pitch_classes(window.frames, self._settings), self._settings
        )
        if len(profiles) < self._settings.min_sounding_profiles:
            return
        self._searches += 1
        matches = self._snapshot.covers.find(
            profiles,
            self._candidates(profiles),
            # Each further window is another try at a false alarm, and is judged more strictly.
            catalogue_tracks=self._snapshot.tracks * self._searches,
            method=self._options.rerank,
            nearest=self._options.nearest,
        )
        for match in matches:
            finding = _cover_finding(match, window.offset / FRAME_RATE_HZ)
            earlier = self._found.get(match.track)
            self._found[match.track] = _combined(earlier, finding) if earlier else finding

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        return self._found

    def _candidates(self, profiles: Profiles) -> list[Candidate]:
        snapshot, options = self._snapshot, self._options
        small = snapshot.tracks <= self._settings.exact_tracks
        if options.search == "exact" or (options.search == "auto" and small):
            return [Candidate(track) for track in snapshot.ids()]
        search, x_thresh = partial(snapshot.search, PCP), snapshot.thresholds.pcp.x_thresh
        return shortlist(
            profiles, search, self._settings,
            x_thresh=x_thresh, catalogue_seconds=snapshot.seconds, nearest=options.nearest,
        )  # fmt: skip


def _cover_finding(match: CoverMatch, offset_seconds: float) -> Finding:
    segments = tuple(
        Segment(
            part.query_start + offset_seconds, part.query_end + offset_seconds,
            part.track_start, part.track_end, part.tempo, match.semitones, "cover",
        )
        for part in match.passages
    )  # fmt: skip
    kind: Kind = "cover" if match.is_cover else "unrelated"
    return Finding(
        kind, match.score, segments, match.shingles,
        match.distance, match.reranked_distance, match.chance,
    )  # fmt: skip


def _combined(earlier: Finding, later: Finding) -> Finding:
    """The better finding of two overlapping windows, with the passages of both."""
    end = max((segment.query_end for segment in earlier.segments), default=0)
    new = [segment.from_second(end) for segment in later.segments if segment.query_end > end + 1]
    better = max(earlier, later, key=lambda finding: (finding.kind == "cover", finding.score))
    return replace(better, segments=(*earlier.segments, *new))
