"""Audio behind a URL: a stream or HLS, named directly or in a playlist, through outages."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any
from urllib.parse import urljoin

import m3u8
import numpy as np

from shingle.arrays import Floats
from shingle.decoding import web
from shingle.decoding.live import Decoded, decode_bytes, mono_blocks
from shingle.errors import AudioError

RETRY_SECONDS = 1.0
MAX_PLAYLIST_BYTES = 1 << 22  # a day of HLS takes about 1 MB
MAX_ENTRIES, MAX_DEPTH = 8, 3  # of playlists
LIVE_SEGMENTS = 3  # live HLS is joined this far from its end
_OPENING_PACKETS, _RECENT_PACKETS = 8192, 4096  # there are about 40 a second

_ENTRY = re.compile(r"(?:File\d+\s*=\s*|(?!\w+\s*=))([^#\[<].*)", re.IGNORECASE)  # of PLS or M3U
_log = logging.getLogger(__name__)


def station_blocks(url: str, rate_hz: int, patience_s: float) -> Iterator[Floats]:
    """Only a whole download ends well. Any other is waited out, and marked by an empty block."""
    station = _Station()
    heard_at, is_announced = time.monotonic(), False
    while True:
        try:
            for block in mono_blocks(station.unheard(station.follow(url)), rate_hz):
                yield block
                heard_at, is_announced = time.monotonic(), False
            if not station.packets:
                raise AudioError("no readable audio")
            return
        except AudioError as error:
            if not station.packets and not isinstance(error, web.BusyError):
                raise
            if time.monotonic() - heard_at > patience_s:
                raise AudioError(f"no audio for {patience_s:g} s: {error}") from None
            if not is_announced:
                _log.warning("%s: %s; trying again", web.without_password(url), error)
                yield np.zeros(0, np.float32)
        is_announced = True
        time.sleep(RETRY_SECONDS)


class _Station:
    """What one connection needs to know of those before it."""

    def __init__(self) -> None:
        self.packets = 0  # of the answer that was heard last
        self._opening: list[int] = []  # the hashes of its first ones
        self._recent = deque[int](maxlen=_RECENT_PACKETS)
        self._is_live_hls = False

    def unheard(self, answer: Iterable[Decoded]) -> Iterator[Decoded]:
        """A station starts with its last seconds, and a download from the top: skip those."""
        opening, recent, is_old = list[int](), set(self._recent), True
        for number, (key, frames) in enumerate(answer):
            if number < _OPENING_PACKETS:
                opening.append(key)
            is_replay = number < self.packets and self._opening[number : number + 1] in ([], [key])
            if not (is_old := is_old and (is_replay or key in recent)):
                self.packets, self._opening = number + 1, opening
                self._recent.append(key)
                yield key, frames

    def follow(self, url: str, depth: int = 0) -> Iterator[Decoded]:
        with web.answer_to(url) as answer:
            chunks, head = web.body(answer), bytearray()
            while _may_be_playlist(head) and (chunk := next(chunks, None)):
                head += chunk
            if not _may_be_playlist(head):
                yield from decode_bytes(chain([bytes(head)], chunks), web.STALL_SECONDS)
                if not web.was_whole(answer):
                    raise AudioError("the stream ended")
                return
        if "#EXT-X-" not in (text := head.decode("utf-8-sig", "replace")):
            yield from self._first_of(_addresses(answer.url, text), depth)
        elif (playlist := _parse_hls(text)).is_variant:
            # Sound may come apart from the pictures. If not, the lowest bit rate will do.
            sounds = [each for each in playlist.media if each.type == "AUDIO" and each.uri]
            variants = sorted(playlist.playlists, key=lambda each: each.stream_info.bandwidth or 0)
            yield from self._first_of(
                _joined(answer.url, [v.uri for v in sounds + variants]), depth
            )
        else:
            self._is_live_hls |= not playlist.is_endlist
            segments = _segments(answer.url, playlist, from_start=not self._is_live_hls)
            for _, run in groupby(segments, itemgetter(0)):
                yield from decode_bytes(map(itemgetter(1), run), web.STALL_SECONDS)

    def _first_of(self, urls: list[str], depth: int) -> Iterator[Decoded]:
        """A station's playlist names mirrors, so the first that answers is heard."""
        failure = AudioError("not an audio file, nor a playlist of http:// or https:// addresses")
        for url in urls[: MAX_ENTRIES if depth < MAX_DEPTH else 0]:
            answer = self.follow(url, depth + 1)
            try:
                first = next(answer)
            except AudioError as error:
                failure = error
            else:
                yield from chain([first], answer)
                return
        raise failure


def _segments(url: str, playlist: Any, *, from_start: bool) -> Iterator[tuple[int, bytes]]:
    """The bytes of an HLS playlist, each with a count of the breaks in format before it."""
    unheard, header, breaks, grown_at = 0, None, 0, time.monotonic()
    if not from_start:
        unheard = (playlist.media_sequence or 0) + len(playlist.segments) - LIVE_SEGMENTS
    while True:
        for number, segment in enumerate(playlist.segments, playlist.media_sequence or 0):
            if number < unheard or not segment.uri:
                continue
            if segment.byterange or (segment.key and segment.key.method != "NONE"):
                raise AudioError("HLS that is encrypted or in byte ranges cannot be heard")
            names, last_header = [segment.uri], header
            header = segment.init_section.uri if segment.init_section else ""
            if segment.discontinuity or header != last_header:
                names, breaks = [header, segment.uri], breaks + 1
            for address in _joined(url, filter(None, names)):
                with web.answer_to(address) as answer:
                    yield from zip(repeat(breaks), web.body(answer))
            unheard, grown_at = number + 1, time.monotonic()
        if playlist.is_endlist:
            return
        period_s = min(max(playlist.target_duration or 0, 1), 30)
        if time.monotonic() - grown_at > LIVE_SEGMENTS * period_s:
            raise AudioError("the playlist has stopped growing")
        time.sleep(period_s / 2)
        with web.answer_to(url) as answer:
            playlist = _parse_hls(answer.read(MAX_PLAYLIST_BYTES).decode("utf-8-sig", "replace"))


def _parse_hls(text: str) -> Any:
    try:
        return m3u8.loads(text)
    except (ValueError, LookupError, TypeError) as error:
        raise AudioError(f"a malformed HLS playlist: {error}") from error


def _addresses(url: str, playlist: str) -> list[str]:
    """Any line would do as a relative address, so those count only in a declared playlist."""
    is_declared = re.search(r"\.(m3u8?|pls)\b|#EXTM3U|\[playlist]", url + playlist[:20], re.I)
    lines = filter(None, (_ENTRY.fullmatch(line.strip()) for line in playlist.splitlines()))
    urls = _joined(url if is_declared else "", (line[1] for line in lines))
    return list(filter(web.is_web, urls))


def _joined(base: str, names: Iterable[str]) -> list[str]:
    try:
        return [urljoin(base, name) for name in names]
    except ValueError:
        raise AudioError("a playlist holds a malformed address") from None


def _may_be_playlist(head: bytearray) -> bool:
    return len(head) < MAX_PLAYLIST_BYTES and 0 not in head
