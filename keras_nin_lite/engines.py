"""What runs a network on a batch: LiteRT or ONNX Runtime. The Keras engine is in `keras_nin.graph`."""

import functools
import os
import threading
from typing import TYPE_CHECKING, Protocol

import numpy as np

from keras_nin_lite.checks import require

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import SignatureRunner

INPUT = "images"
PROBABILITIES = "probabilities"
CLASS_MAPS = "class_maps"


class Engine(Protocol):
    """Takes batches of 0-255 pixels in the model's frame. It is quickest on about `batch_pixels` pixels at a time."""

    batch_pixels: int

    def probabilities(self, batch: np.ndarray) -> np.ndarray: ...

    def probabilities_and_maps(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@functools.cache
def _threads() -> int:
    """The cores that this process may use. Small networks gain nothing from many."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


class LiteRTEngine:
    batch_pixels = 8_192

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._lock = threading.Lock()
        self._runners: dict[int, SignatureRunner] = {}

    def runner(self) -> "SignatureRunner":
        # A forked process has none of its parent's threads, and would wait for them without end.
        process = os.getpid()
        if process not in self._runners:
            from ai_edge_litert.interpreter import Interpreter

            interpreter = Interpreter(model_content=self._content, num_threads=_threads())
            interpreter.allocate_tensors()  # So that a broken file fails here, and LiteRT announces itself here.
            self._runners[process] = interpreter.get_signature_runner()
        return self._runners[process]

    def _run(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:
            return dict(self.runner()(**{INPUT: np.ascontiguousarray(batch, "float32")}))

    def probabilities(self, batch: np.ndarray) -> np.ndarray:
        return self._run(batch)[PROBABILITIES]

    def probabilities_and_maps(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self._run(batch)
        return outputs[PROBABILITIES], outputs[CLASS_MAPS]


class OnnxEngine:
    batch_pixels = 16_384

    def __init__(self, content: bytes) -> None:
        onnxruntime = require("onnxruntime", "export")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _threads()
        # Between batches the cores are needed for decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def _run(self, names: list[str], batch: np.ndarray) -> list[np.ndarray]:
        return list(self.session.run(names, {INPUT: np.ascontiguousarray(batch, "float32")}))

    def probabilities(self, batch: np.ndarray) -> np.ndarray:
        return self._run([PROBABILITIES], batch)[0]

    def probabilities_and_maps(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, maps = self._run([PROBABILITIES, CLASS_MAPS], batch)
        return probabilities, maps
