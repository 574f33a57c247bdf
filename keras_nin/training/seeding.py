"""Seeds Keras's layers without disturbing the caller's random numbers."""

import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """New layers draw their seeds from `random`. `keras.utils.set_random_seed` would reseed NumPy too, and for good."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
