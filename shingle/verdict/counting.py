"""Verdicts from plain counts, as Casey et al. published them: the baseline for alignment."""

from collections import Counter, defaultdict
from math import exp, log, sqrt

import numpy as np

from shingle.results import Finding, Kind, Segment
from shingle.retrieval.candidates import Candidates, Finder, count_shingles, most_voted
from shingle.retrieval.sweeps import PLAIN
from shingle.shingler.pcp import log_pcp
from shingle.shingler.readings import Hearing
from shingle.shingler.track import sounding_centres
from shingle.shingler.windows import Window
from shingle.units import FRAME_RATE_HZ, SHINGLE_FRAMES
from shingle.verdict.chance import Exposure


class Tally:
    """Takes the windows of one query in order, and counts each track's shingles."""

    def __init__(self, finder: Finder, kind: Kind) -> None:
        """A copy is counted in LFCC shingles, and a cover in PCP shingles."""
        self._finder, self._kind = finder, kind
        self._counts: Counter[int] = Counter()
        self._segments: dict[int, list[Segment]] = defaultdict(list)

    def add(self, window: Window | Hearing) -> None:
        if isinstance(window, Hearing):
            window = Window(window.offset, window.bands, window.core)
        bands, centres = window.frames, sounding_centres(window.frames, window.core, 1)
        if self._kind == "cover":
            found = self._finder.look_up(log_pcp(bands), centres, PLAIN)
        else:
            found = self._finder.find(bands, centres, PLAIN)
        self._counts += Counter(count_shingles(found))
        for track in np.unique(found.track).tolist():
            self._segments[track].append(self._place(found[found.track == track], window))

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        """By the model, an unrelated track's count is Poisson; Chernoff's bound is its tail."""
        shingles = exposure.query_seconds * FRAME_RATE_HZ
        mean = self._finder.gate.false_positive_rate * shingles
        found = {}
        for track, count in self._counts.items():
            surprise = count * log(count / mean) - count + mean if count > mean else 0
            chance = min(exposure.catalogue_tracks * exp(-surprise), 1)
            passes = chance <= exposure.false_alarm_rate
            distance = shingles / (shingles + count)
            found[track] = Finding(
                kind=self._kind if passes else "unrelated",
                score=(count - mean) / sqrt(mean),
                segments=tuple(self._segments[track]) if passes else (),
                shingles=count,
                distance=distance,
                reranked_distance=distance,
                false_alarm_chance=chance,
            )
        return found

    def _place(self, found: Candidates, window: Window) -> Segment:
        """The span of the candidates at the most voted offset."""
        best = most_voted(found, x_thresh=self._finder.gate.x_thresh, limit=1)
        offset = int(best.track_frame[0] - best.query_frame[0])
        centres = found.query_frame[np.abs(found.track_frame - found.query_frame - offset) <= 1]
        start = max(centres.min() - SHINGLE_FRAMES // 2, 0, -offset)
        stop = min(centres.max() + SHINGLE_FRAMES // 2, len(window.frames) - 1)
        times = np.add([start, stop, start, stop], [window.offset, window.offset, offset, offset])
        query_start, query_end, track_start, track_end = times / FRAME_RATE_HZ
        return Segment(query_start, query_end, track_start, track_end, tempo=1, pitch=0)
