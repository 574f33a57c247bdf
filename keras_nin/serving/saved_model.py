"""SavedModels that TF Serving loads."""

import io
import re
import shlex
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from keras_nin.layers.types import Tensor
from keras_nin.serving.decoding import decode_pictures
from keras_nin.serving.servable import Servable
from keras_nin_lite.engines import FAMILIAR, PROBABILITIES


def write(servable: Servable, path: Path) -> None:
    def serve(images: Tensor) -> dict[str, Tensor]:
        outputs = servable.outputs(images, [x for x in servable.card.outputs if x in (PROBABILITIES, FAMILIAR)])
        class_id = tf.argmax(outputs[PROBABILITIES], -1)
        return {**outputs, "class_id": class_id, "label": tf.gather(servable.card.labels, class_id)}

    def serve_bytes(image_bytes: Tensor) -> dict[str, Tensor]:
        images, errors = decode_pictures(image_bytes, servable.card.frame)
        answers = serve(images)
        read = tf.equal(errors, "")
        return {
            "probabilities": tf.where(read[:, None], answers["probabilities"], 0.0),
            "class_id": tf.where(read, answers["class_id"], tf.constant(-1, tf.int64)),
            "label": tf.where(read, answers["label"], ""),
            "error": errors,
            **({FAMILIAR: read & answers[FAMILIAR]} if FAMILIAR in answers else {}),
        }

    # Plain `tf.saved_model.save` gives a model whose variables the server cannot find.
    archive = keras.export.ExportArchive()
    archive.track(servable.model)
    archive.add_endpoint("serving_default", serve, [tf.TensorSpec(servable.model.input_shape, tf.float32, "images")])
    archive.add_endpoint("serve_bytes", serve_bytes, [tf.TensorSpec((None,), tf.string, "image_bytes")])
    archive.write_out(str(path), verbose=False)
    (path / "assets.extra").mkdir()
    (path / "assets.extra/labels.txt").write_text(servable.labels_text, encoding="utf-8")
    _write_warm_up(servable, path / "assets.extra/tf_serving_warmup_requests")


def _write_warm_up(servable: Servable, path: Path) -> None:
    from tensorflow_serving.apis import prediction_log_pb2

    jpeg = io.BytesIO()
    Image.new("RGB", (64, 48), "grey").save(jpeg, "JPEG")
    requests = [
        ("serving_default", "images", np.zeros((1, *servable.spec.shape[1:]), "float32")),
        ("serve_bytes", "image_bytes", [jpeg.getvalue()]),
    ]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, name, value in requests:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
            writer.write(log.SerializeToString())


def run(path: Path, images: np.ndarray) -> np.ndarray:
    """Through a graph and a session, as the server does."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
        return np.asarray(
            session.run(signature.outputs["probabilities"].name, {signature.inputs["images"].name: images})
        )


def check_base(base: Path) -> None:
    if (base / "saved_model.pb").exists():
        raise ValueError(f"{base} is one version of a model. Name the folder that holds the versions.")


def publish(staged: Path, base: Path) -> Path:
    """Move a finished export to the next version in one rename, so that a polling server never sees half of it."""
    while True:
        versions = [int(entry.name) for entry in base.iterdir() if entry.name.isascii() and entry.name.isdigit()]
        version = base / str(max(versions, default=0) + 1)
        try:
            return staged.rename(version)
        except OSError:
            if not version.exists():  # Otherwise another export has just taken that number.
                raise


def serving_commands(base: Path) -> tuple[str, str]:
    """The shell lines that start TF Serving on a base folder and send it `picture.jpg`."""
    base = base.resolve()
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", base.name)
    server = ["tensorflow_model_server", "--rest_api_port=8501", f"--model_name={name}", f"--model_base_path={base}"]
    body = """printf '{"signature_name": "serve_bytes", "instances": [{"b64": "%s"}]}' """
    request = (
        body
        + f""""$(base64 < picture.jpg | tr -d '\\n')" | curl -d @- http://localhost:8501/v1/models/{name}:predict"""
    )
    return shlex.join(server), request
