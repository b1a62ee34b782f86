"""Gather the traces of many candidates in one reading, and align no place twice."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from shingle.alignment.copies.aligner import Aligner, Line, Trace
from shingle.arrays import Words

LINE_FLOOR = 5.0  # of strength; a fainter line is not traced
RIVALS = 4  # places in one track that are traced for the same part of the query
SAME_PLACE_TICKS = 8


@dataclass
class Heard:
    """The traces in one reading, by track."""

    aligner: Aligner
    traces: dict[int, list[Trace]] = field(default_factory=lambda: defaultdict(list))

    def follow(
        self, track: int, signs: Words, line: Line, floor: float = LINE_FLOOR, rivals: int = RIVALS
    ) -> tuple[float, list[Trace]]:
        """A candidate's strength, which is infinite if it is known already, and its new traces."""
        if not self._is_new(track, line, rivals):
            return np.inf, []
        line = self.aligner.fit_line(signs, line, floor)
        if line.strength <= floor or not self._is_new(track, line, rivals):
            return line.strength, []
        traces = self.aligner.traces(signs, line)
        if floor < 0 and not traces:
            traces = [self.aligner.straight(signs, line)]
        if traces:
            self.traces[track] += traces
        return max((trace.strength for trace in traces), default=line.strength), traces

    def _is_new(self, track: int, line: Line, room: int) -> bool:
        """Whether a line is not known yet, and there is room for it among its rivals."""
        rivals = 0
        for trace in self.traces.get(track, ()):
            row = min(max(line.track_frame - trace.first, 0), len(trace) - 1)
            # A faint trace may be a poor fit that crosses the true line.
            is_poor = line.strength > 1.3 * trace.strength
            if trace.ticks[0] <= line.tick <= trace.ticks[-1] and not is_poor:
                missed = line.ticks(np.array(trace.first + row)) - trace.ticks[row]
                if abs(missed) <= SAME_PLACE_TICKS:
                    return False
                rivals += 1
        return rivals < room
