"""The filter chain that every source passes through, so that all give the same samples.

It yields chunks: float32 arrays of channels × samples, about a second long. Channels stay apart,
because FFmpeg's own downmix cancels opposed channels and drops the LFE.
"""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from shingle.arrays import Floats
from shingle.decoding.limits import check_format

# Regrouping packets before the resampler spares it most of its calls, and still fits the cache.
CHUNK_SAMPLES = 32_768
# Half the default length. The lower beta spends it on a steeper edge, not on a deeper stop band.
_FILTER = "filter_size=16:kaiser_beta=5:cutoff=1"


class Chain:
    """A source filter followed by the resampler."""

    def __init__(self, source: str, arguments: str | bytes, rate_hz: int) -> None:
        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        self._source = graph.add(source, arguments)
        filters = [
            graph.add("asetnsamples", f"nb_out_samples={CHUNK_SAMPLES}:pad=0"),
            graph.add("aresample", f"{rate_hz}:out_sample_fmt=fltp:{_FILTER}"),
            graph.add("abuffersink"),
        ]
        self._sink = filters[-1]
        graph.link_nodes(self._source, *filters).configure()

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
            self._chain = Chain(
                "abuffer",
                f"sample_rate={frame.rate}:sample_fmt={frame.format.name}"
                f":channel_layout={frame.layout.name}",
                self._rate_hz,
            )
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
    return cast(Floats, frame.to_ndarray())


def resample_arrays(arrays: Iterable[NDArray[Any]], from_hz: int, to_hz: int) -> Iterator[Floats]:
    """Resample successive float32 arrays of frames × channels."""
    resampler = Resampler(to_hz)
    for array in arrays:
        interleaved = np.ascontiguousarray(array).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{array.shape[1]} channels")
        frame.rate = from_hz
        yield from resampler.feed(frame)
    yield from resampler.flush()
