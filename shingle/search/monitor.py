"""Turn a live source into events, with the matcher and the verdicts of a query."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from shingle.alignment.copies.stretches import Stretch
from shingle.arrays import Floats
from shingle.results import Event, Finding, Segment, Track
from shingle.search.copies import Matcher
from shingle.search.searcher import Searcher
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.shingler.readings import Hearing, hearings
from shingle.storage.records import Records
from shingle.units import FRAME_RATE_HZ
from shingle.verdict.copies import PAIR_QUERY_SECONDS

# Of context, of the core, and after it. A shingle needs the 1.5 s that follow its centre.
LIVE_WINDOW_SECONDS = 11, 2, 1.2
REMEMBERED_FRAMES = 600  # a proven sample vouches for its faint repeats this long
QUIET_SECONDS = 5.0  # a match that has not been heard this long has ended
RESUMING_SECONDS = 7.5  # or this long, if an outage cut it: it has to be found anew
EDGE_SECONDS = 2.0  # a match that an outage cuts may seem to end this far from it
JUDGED_SECONDS = 3600  # the false-alarm rate of one query applies to each hour of a source


def watch(blocks: Iterable[Floats], searcher: Searcher) -> Iterator[Event]:
    """However the source ends, every start gets its end. An empty block marks an outage."""
    monitor = _Monitor(searcher)
    ends: list[BaseException] = []

    def until_it_ends() -> Iterator[Floats]:
        samples = 0
        try:
            for block in blocks:
                samples += len(block)
                if len(block):
                    yield block
                else:
                    monitor.outages.append(samples / searcher.settings.rate_hz)
        except (Exception, KeyboardInterrupt) as error:  # what has arrived is still searched
            ends.append(error)

    try:
        for hearing in hearings(until_it_ends(), searcher.settings, LIVE_WINDOW_SECONDS):
            yield from monitor.hear(hearing)
    except (Exception, KeyboardInterrupt) as error:
        ends.append(error)
    yield from monitor.close()
    if ends:
        raise ends[0]


class _Monitor:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._stretches: dict[int, list[Stretch]] = defaultdict(list)
        self._playing: dict[int, Event] = {}  # as each would end, if it ended now
        self._ended_at: dict[int, float] = {}
        self._seconds = 0.0
        self.outages = deque[float](maxlen=8)  # the seconds at which the latest lie

    def hear(self, hearing: Hearing) -> Iterator[Event]:
        self._seconds = (hearing.offset + len(hearing.bands) - 1) / FRAME_RATE_HZ
        for track, record, finding in self._searcher.run(partial(self._search, hearing)):
            named = record.tags, self._seconds, record.id, record.metadata
            for segment in finding.segments:
                heard = Event("end", record.path, segment.kind, finding.score, segment, *named)
                yield from self._update(track, heard)
        for track, event in list(self._playing.items()):
            allowed_seconds = RESUMING_SECONDS if self._is_cut(event.segment) else QUIET_SECONDS
            if self._seconds - event.segment.query_end > allowed_seconds:
                yield self._end(track)

    def close(self) -> Iterator[Event]:
        yield from map(self._end, list(self._playing))

    def _search(self, hearing: Hearing, snapshot: Snapshot) -> list[tuple[int, Track, Finding]]:
        """Each window sees the catalogue as it then is, and old stretches are forgotten."""
        oldest, known = hearing.offset - REMEMBERED_FRAMES, list(self._stretches)
        matcher = Matcher(snapshot, Options())
        for track, is_held in zip(known, snapshot.read(Records.holds, known), strict=True):
            if is_held and (recent := [s for s in self._stretches[track] if s.stop > oldest]):
                matcher.stretches[track] = recent
        matcher.add(hearing)
        exposure = snapshot.exposure(self._seconds, Options())
        # The accepted risk is that of an hour, however long the source has run.
        hours = max(self._seconds, PAIR_QUERY_SECONDS) / JUDGED_SECONDS
        exposure = replace(exposure, false_alarm_rate=exposure.false_alarm_rate * hours)
        found = {t: f for t, f in matcher.findings(exposure).items() if f.kind in ("copy", "remix")}
        records = snapshot.records_of(list(found))
        self._stretches = matcher.stretches  # last, since any read may start this again
        return list(zip(found, records, found.values(), strict=True))

    def _update(self, track: int, heard: Event) -> Iterator[Event]:
        segment, playing = heard.segment, self._playing.get(track)
        known_until = playing.segment.query_end if playing else self._ended_at.get(track, -1)
        if segment.query_end <= known_until + (0 if playing else 1):
            return
        is_past = self._seconds - segment.query_end > QUIET_SECONDS
        if not playing and is_past and segment.query_start < known_until:
            return  # it lost to the match that was reported, whose stretch is now forgotten
        if playing and _goes_on(playing.segment, segment, self._is_cut(playing.segment)):
            is_whole = segment.query_start < playing.segment.query_start + 5
            start = segment if is_whole else playing.segment
            whole = replace(segment, query_start=start.query_start, track_start=start.track_start)
            self._playing[track] = replace(heard, segment=whole)
            return
        if playing:
            yield self._end(track)
        self._playing[track] = replace(heard, segment=segment.from_second(known_until))
        yield replace(self._playing[track], event="start")

    def _is_cut(self, segment: Segment) -> bool:
        return any(abs(segment.query_end - second) < EDGE_SECONDS for second in self.outages)

    def _end(self, track: int) -> Event:
        event = self._playing.pop(track)
        self._ended_at[track] = event.segment.query_end
        return replace(event, heard_seconds=self._seconds)


def _goes_on(earlier: Segment, later: Segment, is_cut: bool) -> bool:
    """Whether a segment covers the same audio as an earlier one, or takes up its line.

    A track plays on through an outage, so it may then be any way further on.
    """
    expected = earlier.track_end + later.tempo * (later.query_start - earlier.query_end)
    skipped = later.track_start - expected
    is_on_line = skipped > -0.5 and (is_cut or skipped < 0.5)
    return is_on_line or later.query_start < earlier.query_end - 1.5
