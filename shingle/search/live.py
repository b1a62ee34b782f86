"""Listen to a live source, and say when tracks start and stop in it, by the clock."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from shingle.arrays import Floats
from shingle.decoding.live import local_blocks
from shingle.decoding.stations import station_blocks
from shingle.results import Event
from shingle.search.monitor import EDGE_SECONDS, watch
from shingle.search.searcher import Searcher

REMEMBERED_BLOCKS = 1000  # an event tells of the last minute or two


def live_events(source: str, searcher: Searcher, patience_seconds: float) -> Iterator[Event]:
    settings = searcher.settings
    read = station_blocks if "://" in source else local_blocks
    arrivals = Arrivals(settings.rate_hz)
    blocks = arrivals.noted(read(source, settings.rate_hz, patience_seconds))
    for event in watch(blocks, searcher):
        yield replace(event, time=arrivals.time_of(event))


class Arrivals:
    """When each second of a source was played, as far as its arrival shows."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._blocks = deque[tuple[float, float]](maxlen=REMEMBERED_BLOCKS)  # end, and arrival

    def noted(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        samples = 0
        for block in blocks:
            samples += len(block)
            self._blocks.append((samples / self._rate_hz, time.time()))
            yield block

    def time_of(self, event: Event) -> str:
        """Audio comes late and in bursts, but never early, so the least delay since is the best."""
        if event.event == "start":
            second, inward = event.segment.query_start, EDGE_SECONDS
        else:
            second, inward = event.segment.query_end, -EDGE_SECONDS
        since = min(second + inward, self._blocks[-1][0])
        origin = min(arrival - end for end, arrival in self._blocks if end >= since)
        return datetime.fromtimestamp(origin + second, UTC).astimezone().isoformat("T", "seconds")
