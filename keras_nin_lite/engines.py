"""What runs a network on a batch: LiteRT or ONNX Runtime. The Keras engine is in `keras_nin.graph`."""

import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from keras_nin_lite.checks import require
from keras_nin_lite.machine import usable_cores

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import SignatureRunner

INPUT = "images"
PICTURES = "pictures"
PROBABILITIES = "probabilities"
CLASS_MAPS = "class_maps"
FAMILIAR = "familiar"
FEATURES = "features"
EARLIER_FEATURES = "earlier_features"
# Small networks gain nothing from more.
MOST_THREADS = 8


class Engine(Protocol):
    """Takes batches of 0-255 pixels in the model's frame. It is quickest on about `batch_pixels` pixels at a time."""

    batch_pixels: int

    def outputs(self, batch: np.ndarray, names: Sequence[str]) -> list[np.ndarray]: ...


class LiteRTEngine:
    def __init__(self, content: bytes) -> None:
        # Small batches keep the maps in the processor's cache. Weights too large for it are better read less often.
        self.batch_pixels = 8_192 if len(content) < 5_000_000 else 102_400
        self._content = content
        self._lock = threading.Lock()
        self._runners: dict[int, SignatureRunner] = {}

    def runner(self) -> "SignatureRunner":
        # A forked process has none of its parent's threads, and would wait for them without end.
        process = os.getpid()
        if process not in self._runners:
            from ai_edge_litert.interpreter import Interpreter

            interpreter = Interpreter(model_content=self._content, num_threads=min(usable_cores(), MOST_THREADS))
            interpreter.allocate_tensors()  # So that a broken file fails here, and LiteRT announces itself here.
            self._runners[process] = interpreter.get_signature_runner()
        return self._runners[process]

    def outputs(self, batch: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        with self._lock:
            outputs = self.runner()(**{INPUT: np.ascontiguousarray(batch, "float32")})
        return [outputs[name] for name in names]


class OnnxEngine:
    batch_pixels = 16_384

    def __init__(self, content: bytes) -> None:
        onnxruntime = require("onnxruntime", "export")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(usable_cores(), MOST_THREADS)
        # Between batches the cores are needed for decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def outputs(self, batch: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        return list(self.session.run(names, {INPUT: np.ascontiguousarray(batch, "float32")}))
