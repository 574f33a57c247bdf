"""Times rivals side by side."""

import statistics
import time
from collections.abc import Callable, Mapping


def race(title: str, rivals: Mapping[str, Callable[[], object]], items: int, seconds: float = 1.0) -> None:
    """Print each rival's median speed and its ratio to the first's. They take turns, so that noise falls on all."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for call in rivals.values():
        call(), call()
    for _ in range(3):
        for name, call in rivals.items():
            end = time.perf_counter() + seconds / 3
            while (start := time.perf_counter()) < end:
                call()
                samples[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(times) for name, times in samples.items()}
    print(f"\n{title}")
    for name, median in medians.items():
        ratio = next(iter(medians.values())) / median
        print(f"  {name:42} {items / median:10,.1f} /s {1000 * median:9.2f} ms {ratio:6.2f}x", flush=True)
