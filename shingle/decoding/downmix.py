"""Channels to mono. Arrays are frames × channels.

The mix is the plain mean, since queries are often plain downmixes of what was indexed. Only a
channel that would cancel the others is inverted first.
"""

import numpy as np

from shingle.arrays import Doubles, Flags, Floats

_OPPOSED = -0.5  # a correlation; wide stereo seldom comes near it
_MEASURED_FRAMES = 2000  # spread over a block, these are enough to measure one
_MAX_LEVEL = 2.0**31  # passes floats that were scaled like integers; its square is finite


class Downmix:
    """Mixes the successive blocks of one recording."""

    def __init__(self) -> None:
        self._inverted: Flags = np.zeros(0, dtype=bool)

    def __call__(self, block: Floats) -> Floats:
        if not (block.min() >= -_MAX_LEVEL and block.max() <= _MAX_LEVEL):
            block = np.where(np.abs(block) <= _MAX_LEVEL, block, np.float32(0))
        channels = block.shape[1]
        if len(self._inverted) != channels:
            self._inverted = np.zeros(channels, dtype=bool)
        self._update_polarity(_covariance(block))
        mono = block[:, 0]
        for channel in range(1, channels):
            combine = np.subtract if self._inverted[channel] else np.add
            mono = combine(mono, block[:, channel])
        return mono * np.float32(1 / channels)

    def _update_polarity(self, covariance: Doubles) -> None:
        """Compare each channel with the mix of those before it."""
        signs = np.ones(len(covariance))
        for channel in range(1, len(covariance)):
            earlier = signs[:channel]
            shared = earlier @ covariance[:channel, channel]
            power = earlier @ covariance[:channel, :channel] @ earlier
            scale = np.sqrt(abs(power * covariance[channel, channel]))
            # Once inverted, a channel stays so through passages of wide stereo.
            bound = 0.0 if self._inverted[channel] else _OPPOSED * scale
            signs[channel] = -1 if shared < bound else 1
        self._inverted = signs < 0


def _covariance(block: Floats) -> Doubles:
    sample = block[:: len(block) // _MEASURED_FRAMES + 1].T.astype(np.float64, order="C")
    sample -= sample.mean(axis=1, keepdims=True)
    # einsum, because a matrix product would wake the BLAS threads.
    covariance: Doubles = np.einsum("an,bn->ab", sample, sample)
    return covariance
