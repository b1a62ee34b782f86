"""Audio behind a URL. FFmpeg speaks HTTP, ICY and HLS; playlists and outages are handled here."""

import logging
import re
import ssl
import string
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from urllib.parse import quote, urljoin

import av
from av.container import InputContainer

from shingle.arrays import Floats
from shingle.decoding.container import open_container
from shingle.decoding.live import Decoded, decode_bytes, decode_container, mono_blocks
from shingle.errors import AudioError

STALL_SECONDS = 5.0  # a connection that is quiet this long is made anew
SEGMENT_SECONDS = 30.0  # the same for HLS, which is quiet between segments
RETRY_SECONDS = 1.0
MAX_PLAYLIST_BYTES = 1 << 16
MAX_ENTRIES, MAX_DEPTH = 8, 2  # of playlists
_OPENING_PACKETS, _RECENT_PACKETS = 8192, 4096  # there are about 40 a second

_PROTOCOLS = "http,https,httpproxy,tcp,tls,crypto"
_IS_WEB = re.compile("https?://", re.IGNORECASE).match
_ENTRY = re.compile(r"(?:File\d+\s*=\s*|(?!\w+\s*=))([^#\[<].*)", re.IGNORECASE)  # of PLS or M3U
_log = logging.getLogger(__name__)


def without_password(source: str) -> str:
    return re.sub(r"(?<=://)([^:/]*):.*@", r"\1:***@", source)


def station_blocks(url: str, rate_hz: int, patience_s: float) -> Iterator[Floats]:
    """Only a whole download ends well. Any other end is an outage, and is waited out."""
    if not _IS_WEB(url):
        raise AudioError("only http:// and https:// addresses are opened")
    station = _Station()
    heard_at, is_announced = time.monotonic(), False
    while True:
        try:
            for block in mono_blocks(station.unheard(station.follow(url)), rate_hz):
                yield block
                heard_at, is_announced = time.monotonic(), False
            return
        except AudioError as error:
            cause = getattr(error.__cause__, "strerror", None) or str(error)
            is_busy = isinstance(error.__cause__, av.HTTPServerError | av.HTTPOtherClientError)
        # Outside the handler, because FFmpeg's errors hold the URL and its password.
        if not station.packets and not is_busy:
            raise AudioError(cause)
        if time.monotonic() - heard_at > patience_s:
            raise AudioError(f"no audio for {patience_s:g} s: {cause}")
        if not is_announced:
            _log.warning("%s: %s; trying again", without_password(url), cause)
        is_announced = True
        time.sleep(RETRY_SECONDS)


class _Station:
    """What one connection needs to know of those before it."""

    def __init__(self) -> None:
        self.packets = 0  # of the answer that was heard last
        self._opening: list[int] = []  # the hashes of its first ones
        self._recent = deque[int](maxlen=_RECENT_PACKETS)
        self._was_live_hls = False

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
        # Taken for raw G.722, any answer comes out byte for byte, and its icy- headers as tags.
        with _connect(url, "g722") as answer:
            chunks, head = _body(answer), bytearray()
            with suppress(AudioError):  # a playlist may end with its connection
                while _may_be_playlist(head) and (chunk := next(chunks, None)):
                    head += chunk
            if not _may_be_playlist(head):
                yield from decode_bytes(chain([bytes(head)], chunks), STALL_SECONDS)
                # A proxy ends its answer properly when the station behind it fails.
                if answer.size is None and any(name.startswith("icy-") for name in answer.metadata):
                    raise AudioError("the stream ended")
                return
        text = head.decode("utf-8-sig", "replace")
        yield from self._hls(url) if "#EXT-X-" in text else self._entries(url, text, depth)

    def _entries(self, url: str, playlist: str, depth: int) -> Iterator[Decoded]:
        """A station's playlist names mirrors, so the first that answers is heard."""
        failure = AudioError("not an audio file, nor a playlist of http:// or https:// addresses")
        for entry in _addresses(url, playlist)[: MAX_ENTRIES if depth < MAX_DEPTH else 0]:
            answer = self.follow(entry, depth + 1)
            try:
                first = next(answer)
            except AudioError as error:
                failure = error
            else:
                yield from chain([first], answer)
                return
        raise failure

    def _hls(self, url: str) -> Iterator[Decoded]:
        with _connect(url, "hls") as container:
            if container.duration and self._was_live_hls:  # the broadcast is over
                return
            self._was_live_hls = not container.duration
            yield from decode_container(container)
        if self._was_live_hls:
            raise AudioError("the stream ended")


def _connect(url: str, format_name: str) -> InputContainer:
    options = {
        "tls_verify": "1",
        "rw_timeout": str(round(STALL_SECONDS * 1e6)),
        "extension_picky": "0",  # of HLS segments, whose formats are restricted anyway
        "probesize": "32" if format_name == "g722" else "65536",
        # Without these, FFmpeg takes a chunked answer that is cut for a whole one.
        "reconnect": "1",
        "reconnect_streamed": "1",
        "reconnect_max_retries": "0",
    }
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    scheme, _, rest = url.partition(":")
    escaped = f"{scheme.lower()}:{quote(rest, string.punctuation, errors='surrogateescape')}"
    return open_container(escaped, _PROTOCOLS, options, format_name, SEGMENT_SECONDS)


def _addresses(url: str, playlist: str) -> list[str]:
    """Any line would do as a relative address, so those count only in a declared playlist."""
    is_declared = re.search(r"\.(m3u8?|pls)\b|#EXTM3U|\[playlist]", url + playlist[:20], re.I)
    lines = filter(None, (_ENTRY.fullmatch(line.strip()) for line in playlist.splitlines()))
    try:
        return list(filter(_IS_WEB, (urljoin(url if is_declared else "", m[1]) for m in lines)))
    except ValueError:
        return []


def _may_be_playlist(head: bytearray) -> bool:
    return len(head) < MAX_PLAYLIST_BYTES and 0 not in head


def _body(answer: InputContainer) -> Iterator[bytes]:
    try:
        yield from map(bytes, answer.demux())
    except av.FFmpegError:
        raise AudioError("the stream ended") from None
