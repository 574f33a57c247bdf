"""How much of a training step the papers' special layers take, by TensorFlow's profiler."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2
from training import job, our_step

# Each network's special layers, by a part of the names of their operations.
SPECIAL = {"min": ["maxout"], "maxoutnet": ["maxout"], "alexnet": ["lrn"], "convnet": ["lrn", "local"]}


def operation_times(step: Callable[[], object]) -> Counter[str]:
    step()
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            step(), step(), step()
        trace = xplane_pb2.XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    times: Counter[str] = Counter()
    for plane in trace.planes:
        for event in (event for line in plane.lines for event in line.events):
            name = plane.event_metadata[event.metadata_id].name
            if name.count(":") == 1 and " " not in name:  # An operation is `scope/name:Type`.
                times[name.lower()] += event.duration_ps
    return times


def shares() -> None:
    print("\nShare of the operations' time in a training step, batch 32")
    for family, parts in SPECIAL.items():
        times = operation_times(our_step(job(family, 32)))
        # A network's own name comes first in a scope, and may hold a layer's.
        found: Counter[str] = Counter()
        for operation, time in times.items():
            scope, kind = operation.split(":")
            by_fourier = "/conv1/" in scope and ("matmul" in kind or "transpose" in kind)
            otherwise = "convolutions" if "conv2d" in kind or by_fourier else "other"
            found[next((part for part in parts if f"/{part}" in operation.replace(family, "")), otherwise)] += time
        print(f"  {family:12}", *(f" {part} {t / times.total():.0%}" for part, t in found.most_common()), flush=True)
