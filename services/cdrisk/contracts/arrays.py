from collections.abc import Collection
from struct import pack

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def packed(numbers: Collection[float]) -> bytes:
    return pack(f"<{len(numbers)}d", *numbers)
