"""Array types. Time runs along the first axis everywhere."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]  # frames × 2: the signs of detail frames
Bytes = NDArray[np.uint8]
