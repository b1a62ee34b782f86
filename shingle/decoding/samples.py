"""Audio that is already in memory."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shingle.decoding.limits import MAX_CHANNELS, check_duration, check_format
from shingle.errors import AudioError


@dataclass(frozen=True, eq=False)
class Samples:
    """A 1-D array, or frames × channels, with its sample rate.

    Full scale is ±1 for floats, and the whole range of the dtype for integers.
    """

    data: NDArray[Any]
    rate_hz: int

    def __post_init__(self) -> None:
        data = self.data
        if not isinstance(data, np.ndarray):
            raise AudioError(f"samples must be a NumPy array, not {type(data).__name__}")
        if data.dtype.kind not in "fiu":
            raise AudioError(f"samples must be floats or integers, not {data.dtype}")
        if data.size == 0:
            raise AudioError("there are no samples")
        if data.ndim not in (1, 2) or self.channels > MAX_CHANNELS:
            raise AudioError(
                f"samples must be 1-D, or frames × channels with a limit of {MAX_CHANNELS} "
                f"channels, not of shape {data.shape}"
            )
        if not isinstance(self.rate_hz, Integral):
            raise AudioError(f"the sample rate must be an integer, not {self.rate_hz!r}")
        check_format(self.rate_hz, self.channels)
        check_duration(len(data) / self.rate_hz)
        # The extremes show any NaN or infinity without a second array of the same length.
        if not np.isfinite([data.min(), data.max()]).all():
            raise AudioError("samples contain NaN or infinity")

    @property
    def channels(self) -> int:
        return self.data.size // len(self.data)


Source: TypeAlias = str | os.PathLike[str] | Samples
