from collections.abc import Sequence
from struct import Struct

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def as_floats(numbers: Sequence[float]) -> Floats:
    """Read-only. `struct` reads a long list several times as fast as NumPy does."""
    return np.frombuffer(Struct(f"{len(numbers)}d").pack(*numbers))
