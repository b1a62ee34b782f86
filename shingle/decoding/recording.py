"""One input as a stream of mono blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice

import numpy as np

from shingle.arrays import Floats
from shingle.decoding.downmix import Downmix
from shingle.decoding.facts import FileFacts, Report
from shingle.decoding.limits import check_duration
from shingle.decoding.samples import Samples, Source

MIX_S = 12  # how often the channels' polarity is judged
BLOCK_SAMPLES = 270_000  # each turn of the decoder leaves the caches cold, so turns are long
_SLICE_FRAMES = 1 << 15


class Recording:
    """A file or an array, decoded on demand to mono at `rate_hz`.

    `warnings`, `tags` and, for a file, `facts` are filled in once all blocks are read.
    """

    def __init__(self, source: Source, rate_hz: int) -> None:
        self.source = source
        self.rate_hz = rate_hz
        self.warnings: list[str] = []
        self.tags: dict[str, str] = {}
        self.facts: FileFacts | None = None

    def blocks(self) -> Iterator[Floats]:
        """Yield finite float32 blocks of a bounded length, from the start on each call.

        Holes are filled with silence where the file tells their length, so a count of samples
        is a true time. Raises `AudioError` if the input is unusable or past a limit.
        """
        report = Report()
        length = MIX_S * self.rate_hz
        mixes = map(Downmix(), _regroup(self._chunks(report), length))
        count = 0
        while parts := list(islice(mixes, max(BLOCK_SAMPLES // length, 1))):
            block = np.concatenate(parts)
            count += len(block)
            check_duration(count / self.rate_hz)
            yield block
        self.warnings = report.warnings(count / self.rate_hz)
        self.tags = dict(report.tags)
        self.facts = report.facts and replace(report.facts, damaged=bool(self.warnings))

    def _chunks(self, report: Report) -> Iterator[Floats]:
        # PyAV is imported here, so that arrays already at the right rate never load it.
        if not isinstance(self.source, Samples):
            from shingle.decoding.reading import read_file

            return read_file(self.source, self.rate_hz, report)
        slices = _float_slices(self.source)
        if self.source.rate_hz == self.rate_hz:
            return slices
        from shingle.decoding.resampling import resample_arrays

        return resample_arrays(slices, self.source.rate_hz, self.rate_hz)


def _float_slices(samples: Samples) -> Iterator[Floats]:
    """Yield frames × channels with full scale at ±1, without a copy of the whole."""
    data = samples.data
    half_range = 1.0 if data.dtype.kind == "f" else 2.0 ** (8 * data.dtype.itemsize - 1)
    centre = 1.0 if data.dtype.kind == "u" else 0.0
    for start in range(0, len(data), _SLICE_FRAMES):
        floats = data[start : start + _SLICE_FRAMES].astype(np.float32)
        yield floats.reshape(-1, samples.channels) / half_range - centre


def _regroup(chunks: Iterable[Floats], length: int) -> Iterator[Floats]:
    """Cut frames × channels into blocks, ending one early where the channels change.

    Each block overwrites the last, because fresh memory costs more than the copy.
    """
    for channels, run in groupby(chunks, key=lambda chunk: chunk.shape[1]):
        block = np.empty((length, channels), dtype=np.float32)
        filled = 0
        for chunk in run:
            while len(chunk):
                taken, chunk = chunk[: length - filled], chunk[length - filled :]
                block[filled : filled + len(taken)] = taken
                filled += len(taken)
                if filled == length:
                    yield block
                    filled = 0
        if filled:
            yield block[:filled]
