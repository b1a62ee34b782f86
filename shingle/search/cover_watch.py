"""Run the cover search over a query of any length, a few minutes at a time, and judge it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shingle.arrays import Bytes
from shingle.results import Finding, Segment
from shingle.retrieval.shortlist import Candidate, shortlist
from shingle.search.covers import (
    MIN_SOUNDING_PROFILES,
    Comparison,
    CoverMatch,
    Inquiry,
    Performance,
)
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.shingler.pcp import Profiles
from shingle.shingler.windows import Window
from shingle.storage.records import PCP
from shingle.units import FRAME_RATE_HZ
from shingle.verdict import chance
from shingle.verdict.chance import Exposure

WINDOW = 600, 4200, 0  # frames of context before a window's core, of the core, and after it
EXACT_TRACKS = 240  # up to this size, aligning every track costs less than a shortlist
RANKED_LEADERS = 12  # of a ranking, so many get their own distances to the references
# A small catalogue tends to be of one style, and has too few references to show it.
MIN_JUDGED_TRACKS = 100
CROWD_TRACKS = 5  # so many matches can take all of a shingle's hits
STRIKING_CHANCE = 0.1


class CoverWatch:
    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self._snapshot, self._options = snapshot, options
        self._settings = snapshot.settings.covers
        self._matches: dict[int, list[tuple[CoverMatch, float]]] = defaultdict(list)
        self._windows = 0

    def add(self, window: Window) -> None:
        if len(window.frames) >= MIN_SOUNDING_PROFILES * self._settings.pooled_spectra:
            self.add_performance(Performance.of(window.frames, self._settings), window.offset)

    def add_performance(self, query: Performance, offset_frames: int) -> None:
        inquiry = Inquiry(self._snapshot.covers, query, self._signs)
        if not inquiry.has_music:
            return
        self._windows += 1
        method, nearest = self._options.rerank, self._options.nearest
        found = self._comparisons(inquiry, query.profiles)
        leaders = RANKED_LEADERS if nearest else 0
        for match in inquiry.matches(found, method, nearest=nearest, leaders=leaders):
            for own, seconds in [(match, 0.0), *self._played_again(query, match)]:
                self._matches[match.track].append((own, offset_frames / FRAME_RATE_HZ + seconds))

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        """Each track by its best window, with the passages of every window that is a cover."""
        findings = {}
        for track, matches in self._matches.items():
            judged = [self._finding(*match, exposure) for match in matches]
            segments: list[Segment] = []
            for part in sorted(
                (s for f in judged for s in f.segments), key=lambda s: s.query_start
            ):
                if part.query_end > (end := segments[-1].query_end if segments else -1) + 1:
                    segments.append(part.from_second(end))
            findings[track] = replace(max(judged, key=lambda f: f.score), segments=tuple(segments))
        return findings

    def prepare(self, window: Window) -> Callable[[], None]:
        """Search a window, in any thread. Returns the rest of `add`."""
        own = CoverWatch(self._snapshot, self._options)
        own.add(window)
        return partial(self._take, own)

    def _take(self, later: "CoverWatch") -> None:
        self._windows += later._windows
        for track, matches in later._matches.items():
            self._matches[track] += matches

    def _played_again(
        self, query: Performance, match: CoverMatch
    ) -> list[tuple[CoverMatch, float]]:
        """In the longest gap between its passages, the piece may come in another key or tempo."""
        seconds = self._settings.profile_seconds
        edges = [round(t / seconds) for p in match.passages for t in (p.query_start, p.query_end)]
        gaps = zip([0, *edges[1::2]], [*edges[::2], len(query.profiles)], strict=True)
        start, stop = max(gaps, key=lambda gap: gap[1] - gap[0])
        if not edges or stop - start < 2 * MIN_SOUNDING_PROFILES:
            return []
        inquiry = Inquiry(self._snapshot.covers, query.cut(start, stop), self._signs)
        found = inquiry.compare([Candidate(match.track)]) if inquiry.has_music else ()
        again = inquiry.matches(found, self._options.rerank, nearest=0, leaders=0)
        return [(own, start * seconds) for own in again]

    def _comparisons(self, inquiry: Inquiry, profiles: Profiles) -> list[Comparison]:
        """While a shortlist is crowded with matches, another is made without its tracks."""
        snapshot, options = self._snapshot, self._options
        is_small = snapshot.tracks <= EXACT_TRACKS
        if options.search == "exact" or (options.search == "auto" and is_small):
            return self._compare(inquiry, list(map(Candidate, snapshot.ids())))
        listed = partial(
            shortlist, profiles, partial(snapshot.search, PCP), self._settings,
            x_thresh=snapshot.thresholds.pcp.x_thresh, catalogue_seconds=snapshot.seconds,
            nearest=options.nearest,
        )  # fmt: skip
        found: list[Comparison] = []
        tried: list[int] = []
        while candidates := listed(without=tried):
            tried += [candidate.track for candidate in candidates]
            found += (batch := self._compare(inquiry, candidates))
            chances = [chance.false_alarm_chance(c.log_pair_rate, snapshot.tracks) for c in batch]
            if sum(value < STRIKING_CHANCE for value in chances) < CROWD_TRACKS:
                break
        return found

    def _compare(self, inquiry: Inquiry, candidates: list[Candidate]) -> list[Comparison]:
        tracks = [candidate.track for candidate in candidates]
        self._snapshot.expect("profiles", tracks)
        self._snapshot.expect("signs", tracks)
        return list(inquiry.compare(candidates))

    def _finding(self, match: CoverMatch, offset_seconds: float, exposure: Exposure) -> Finding:
        # A long track has had many tries, and pays for them as if every track had.
        tries = self._windows * match.track_sections
        pairs = tries * max(exposure.catalogue_tracks, MIN_JUDGED_TRACKS)
        false_alarm_chance = chance.false_alarm_chance(match.log_pair_rate, pairs)
        is_cover = bool(match.passages) and false_alarm_chance <= exposure.false_alarm_rate
        segments = tuple(
            Segment(
                part.query_start + offset_seconds, part.query_end + offset_seconds,
                part.track_start, part.track_end, part.tempo, match.semitones, "cover",
            )
            for part in (match.passages if is_cover else ())
        )  # fmt: skip
        return Finding(
            "cover" if is_cover else "unrelated", chance.score(match.log_pair_rate), segments,
            match.shingles, match.distance, match.reranked_distance, false_alarm_chance,
            evidence={name: round(value, 2) for name, value in match.evidence.items()},
        )  # fmt: skip

    def _signs(self, track: int) -> Bytes:
        return self._snapshot.signs(track).view(np.uint8)
