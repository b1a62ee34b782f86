"""The search that Casey et al. published: count each track's shingles, with no alignment."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from math import log
from operator import attrgetter

import numpy as np

from shingle.arrays import Doubles
from shingle.background.model import RECIPES, shipped_thresholds
from shingle.reranking.counts import CountReferences, count_to_distance
from shingle.results import Finding, Kind, Segment
from shingle.retrieval.candidates import Candidates, most_voted
from shingle.retrieval.sweeps import PLAIN
from shingle.search.snapshot import Snapshot
from shingle.settings import Options, Rerank
from shingle.shingler.lfcc import relief_of
from shingle.shingler.readings import Hearing
from shingle.shingler.shingles import unit
from shingle.shingler.track import lfcc_shingles, pcp_shingles, sounding_centres
from shingle.shingler.windows import Window
from shingle.storage.records import LFCC
from shingle.units import FRAME_RATE_HZ, SHINGLE_FRAMES
from shingle.verdict import copies
from shingle.verdict.chance import Exposure, false_alarm_chance
from shingle.verdict.counting import Count, log_pair_rate, nearness
from shingle_index.hashing import Sketches

EVIDENCE = "surprise", "nearness", "hubness"


class Tally:
    """Takes the windows of one query in order, in one space. Only LFCC shingles can show a copy."""

    def __init__(self, snapshot: Snapshot, options: Options, space: int) -> None:
        self._snapshot, self._options, self._space = snapshot, options, space
        settings = snapshot.settings
        self._name = "lfcc" if space == LFCC else "pcp"
        is_centred = settings.standardised or (space == LFCC and settings.temporal_terms > 0)
        # Uncentred PCP shingles of any two pieces in one key are near, so their counts only rank.
        self._can_prove = is_centred or space == LFCC
        paper, uncentred = (
            getattr(shipped_thresholds(RECIPES[name]), self._name)
            for name in ("paper", "uncentred")
        )
        self._freedom = paper.background.degrees_of_freedom  # the unit of the measured tails
        # The chance of a count is known within the shipped x_thresh, and no farther out.
        finder = snapshot.finder(space, exact=options.search == "exact")
        gate = min(finder.gate, paper if is_centred else uncentred, key=attrgetter("x_thresh"))
        self._finder = replace(finder, gate=gate)
        # By track: the frame of each shingle that was met, and its least distance.
        self._met: dict[int, dict[int, float]] = defaultdict(dict)
        self._segments: dict[int, list[Segment]] = defaultdict(list)
        self._sketches: list[Sketches] = []

    def add(self, window: Window | Hearing) -> None:
        if isinstance(window, Hearing):
            window = Window(window.offset, window.bands, window.core)
        bands, settings = window.frames, self._snapshot.settings
        centres = sounding_centres(bands, window.core, 1, whole=settings.standardised)
        if self._space == LFCC:
            vectors = unit(lfcc_shingles(bands, relief_of(bands), centres, settings))
        else:
            vectors = unit(pcp_shingles(bands, centres, settings))
        self._sketches.append(self._snapshot.hasher(self._space).sketches(vectors))
        found = self._finder.near(vectors, centres, PLAIN)
        for track in np.unique(found.track).tolist():
            own = found[found.track == track]
            met = self._met[track]
            for frame, x in zip(own.track_frame.tolist(), own.distance.tolist(), strict=True):
                met[frame] = min(x, met.get(frame, x))
            self._segments[track].append(self._place(own, window))

    def counts(self, method: Rerank) -> dict[int, Count]:
        """Of the tracks that were met."""
        if not self._met:
            return {}
        before = count_to_distance(np.array(list(map(len, self._met.values()))))
        after, scaled = self._references.rerank(before, self._own, list(self._met), method)
        counts = {}
        for row, (track, met) in enumerate(self._met.items()):
            near = nearness(list(met.values()), self._finder.gate.x_thresh)
            hubness = log(scaled[row] / before[row])
            counts[track] = Count(len(met), near, self._freedom, hubness, after[row])
        return counts

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        if not self._met:
            return {}
        method = self._options.rerank if self._references else "none"  # no hub can be taken out
        seconds, found = exposure.query_seconds, {}
        pairs = copies.pairs(seconds, exposure.catalogue_seconds)
        for track, count in self.counts(self._options.rerank).items():
            rate = log_pair_rate(count, seconds, space=self._name, method=method)
            risk = false_alarm_chance(rate, pairs) if self._can_prove else 1
            passes = risk <= exposure.false_alarm_rate
            kind: Kind = "copy" if self._space == LFCC and count.is_recording else "cover"
            segments = tuple(replace(part, kind=kind) for part in self._segments[track])
            found[track] = Finding(
                kind=kind if passes else "unrelated",
                score=count.score,
                segments=segments if passes else (),
                shingles=count.shingles,
                distance=float(count_to_distance(np.array(count.shingles))),
                reranked_distance=count.reranked_distance,
                false_alarm_chance=risk,
                evidence={name: round(getattr(count, name), 3) for name in EVIDENCE},
            )
        return found

    @cached_property
    def _references(self) -> CountReferences:
        return self._snapshot.count_references(self._space, self._finder.gate.x_thresh)

    @cached_property
    def _own(self) -> Doubles:
        """The query's distances to the references, once all of it is heard."""
        return self._references.distances_from(np.concatenate(self._sketches))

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
