"""Any classifier's probabilities and class maps, as operations on tensors. Engines run them, and exports trace them."""

import keras
from keras import ops

from keras_nin import layers
from keras_nin.graph.backbone import DENSE, NORMALISING, Backbone, OutputKind, activation_of
from keras_nin.layers.types import Tensor


def as_probabilities(outputs: Tensor, kind: OutputKind) -> Tensor:
    if kind == "probabilities":
        return outputs
    outputs = ops.cast(outputs, "float32")
    if kind == "logits":
        return ops.softmax(outputs)
    second = ops.sigmoid(outputs) if kind == "logit" else outputs
    return ops.concatenate([1 - second, second], axis=-1)


def probabilities_and_maps(backbone: Backbone, images: Tensor) -> tuple[Tensor, Tensor]:
    """Both from one pass through the features. The model must have a `pool_step`."""
    graph = backbone.graph
    pool = backbone.pool_step
    assert pool
    [pooled] = pool.outputs
    features = graph.replay(images, graph.input, pool.inputs[0])
    if isinstance(pool.operation, layers.GlobalAvgPoolClassifier):
        features = ops.cast(pool.operation.class_maps(features), "float32")
        summary = ops.mean(features, (1, 2))
        outputs = graph.replay(pool.operation.activation(summary), pooled, graph.output)
    else:
        summary = pool.operation(features)
        outputs = graph.replay(summary, pooled, graph.output)
    maps = features if pooled is graph.output else _head_at_each_position(backbone, features, summary)
    maps = ops.concatenate([-maps, maps], -1) / 2 if maps.shape[-1] == 1 else maps
    return as_probabilities(outputs, backbone.output_kind), maps


def _head_at_each_position(backbone: Backbone, features: Tensor, summary: Tensor) -> Tensor:
    """Scores every position as if it were the whole picture, then shifts each map so that its mean is the logit.

    The shift is zero for a linear head on average pooling.
    """
    graph = backbone.graph
    assert backbone.pool_step
    [pooled] = backbone.pool_step.outputs
    last_weighted = next((x for x in reversed(graph.steps) if getattr(x.operation, "weights", None)), None)
    scoring = backbone.class_step or last_weighted
    assert scoring
    ending = [scoring.operation, *(step.operation for step in graph.after(scoring.outputs[0]))]

    def without_softmax(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if operation not in ending or activation_of(operation) not in NORMALISING:
            return operation(*args, **kwargs)
        if isinstance(operation, layers.Classifier):
            return operation.logits(args[0], False)
        if not isinstance(operation, (*DENSE, keras.layers.Conv2D)):
            return args[0]
        rows = ops.cast(args[0], "float32")
        scores = ops.matmul(rows, ops.reshape(operation.kernel, (rows.shape[-1], -1)))
        return scores if operation.bias is None else ops.add(scores, operation.bias)

    def logits(rows: Tensor) -> Tensor:
        return ops.cast(graph.replay(rows, pooled, graph.output, without_softmax), "float32")

    scores = logits(ops.reshape(features, (-1, *summary.shape[1:])))
    maps = ops.reshape(scores, (-1, *ops.shape(features)[1:3], scores.shape[-1]))
    return maps - ops.mean(maps, (1, 2), keepdims=True) + logits(summary)[:, None, None]
