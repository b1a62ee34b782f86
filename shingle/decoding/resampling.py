"""The filter chain that every source passes through, so that all give the same samples.

It yields chunks: float32 arrays of frames × channels, about a second long. Channels stay apart,
because FFmpeg's own downmix cancels opposed channels and drops the LFE.
"""

import gc
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import cast

import av
import numpy as np

from shingle.arrays import Floats
from shingle.decoding.limits import check_format
from shingle.errors import AudioError

# Packets are regrouped before the resampler, to spare it most of its calls, and after it, to spare
# Python's. Much larger buffers are slower: each comes fresh from the system, page by page.
_RESAMPLED_AT_ONCE = 8_192
CHUNK_SAMPLES = 15_000
# Under half the default length: from 44.1 kHz, its taps just fill eight SIMD registers. The lower
# beta spends it on a steeper edge, not on a deeper stop band: at 11,025 Hz, the gain at 5 kHz is
# -2.5 dB, and aliases below 4.5 kHz are 54 dB down.
_FILTER = "filter_size=15:kaiser_beta=5"


class Chain:
    """A source filter followed by the resampler."""

    def __init__(self, source: str, arguments: str | bytes, rate_hz: int) -> None:
        self._graph = graph = av.filter.Graph()
        with suppress(AttributeError):  # an old PyAV
            graph.threads = 1
        self._source = graph.add(source, arguments)
        filters = [
            graph.add("asetnsamples", f"nb_out_samples={_RESAMPLED_AT_ONCE}:pad=0"),
            graph.add("aresample", f"{rate_hz}:out_sample_fmt=flt:{_FILTER}"),
            graph.add("asetnsamples", f"nb_out_samples={CHUNK_SAMPLES}:pad=0"),
            graph.add("abuffersink"),
        ]
        self._sink = filters[-1]
        graph.link_nodes(self._source, *filters).configure()

    def __del__(self) -> None:
        # A graph and its filters refer to each other and have no close(), so the file would stay
        # open until a full collection. That takes 50 ms, and a younger one mostly suffices.
        graph = weakref.ref(self._graph)
        vars(self).clear()
        for generation in range(3):
            if graph():
                gc.collect(generation)

    def push(self, frame: av.AudioFrame | None) -> None:
        self._source.push(frame)

    def pull(self) -> Iterator[av.AudioFrame]:
        """Yield output until the source ends or needs more input."""
        try:
            while True:
                yield cast(av.AudioFrame, self._sink.pull())
        except (av.EOFError, av.BlockingIOError):
            return


class Resampler:
    """Resamples decoded frames, whose rate and channels may change on the way."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._chain: Chain | None = None
        self._format: tuple[int, str, av.AudioLayout] | None = None
        self._waiting = 0

    def feed(self, frame: av.AudioFrame) -> Iterator[Floats]:
        frame_format = frame.rate, frame.format.name, frame.layout
        if self._chain is None or frame_format != self._format:
            yield from self.flush()
            check_format(frame.rate, frame.layout.nb_channels)
            self._format = frame_format
            arguments = "sample_rate={}:sample_fmt={}:channel_layout={.name}".format(*frame_format)
            try:
                self._chain = Chain("abuffer", arguments, self._rate_hz)
            except av.FFmpegError as error:
                raise AudioError("the audio is in a format that cannot be converted") from error
        frame.pts = None
        self._chain.push(frame)
        self._waiting += frame.samples
        if self._waiting >= CHUNK_SAMPLES:
            self._waiting %= CHUNK_SAMPLES
            yield from map(to_chunk, self._chain.pull())

    def flush(self) -> Iterator[Floats]:
        if self._chain is not None:
            self._chain.push(None)
            yield from map(to_chunk, self._chain.pull())
        self._chain, self._waiting = None, 0


def to_chunk(frame: av.AudioFrame) -> Floats:
    # Interleaved, because PyAV 18.0 reads out of bounds on a frame of eight planes or more.
    shape = frame.samples, frame.layout.nb_channels
    return np.ndarray(shape, np.float32, buffer=cast(bytes, frame.planes[0]))


def resample_arrays(arrays: Iterable[Floats], from_hz: int, to_hz: int) -> Iterator[Floats]:
    """Resample successive arrays of frames × channels."""
    resampler = Resampler(to_hz)
    for array in arrays:
        interleaved = np.ascontiguousarray(array).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{array.shape[1]} channels")
        frame.rate = from_hz
        yield from resampler.feed(frame)
    yield from resampler.flush()
