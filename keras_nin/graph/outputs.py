"""Any classifier's outputs, as operations on tensors. Engines run them, and exports trace them."""

from collections.abc import Sequence

import keras
from keras import ops

from keras_nin import layers
from keras_nin.graph.backbone import DENSE, NORMALISING, Backbone, OutputKind, activation_of
from keras_nin.graph.familiar import holder_of
from keras_nin.layers.types import Tensor
from keras_nin_lite.engines import CLASS_MAPS, EARLIER_FEATURES, FAMILIAR, FEATURES, PROBABILITIES
from keras_nin_lite.familiarity import Evidence


def as_probabilities(outputs: Tensor, kind: OutputKind) -> Tensor:
    if kind == "probabilities":
        return outputs
    outputs = ops.cast(outputs, "float32")
    if kind == "logits":
        return ops.softmax(outputs)
    second = ops.sigmoid(outputs) if kind == "logit" else outputs
    return ops.concatenate([1 - second, second], axis=-1)


def named_outputs(backbone: Backbone, images: Tensor, names: Sequence[str]) -> dict[str, Tensor]:
    """The outputs that `keras_nin_lite.engines` names, all from one pass. The model's card says which it has."""
    graph = backbone.graph
    pool = backbone.pool_step if CLASS_MAPS in names else None
    needs_features = {FEATURES, EARLIER_FEATURES, FAMILIAR}.intersection(names)
    features = [backbone.features, backbone.earlier_features] if needs_features else []
    stops = [graph.output, *features, *([pool.inputs[0], pool.outputs[0]] if pool else [])]
    known = graph.replay_to_each(images, graph.input, stops)

    outputs = {PROBABILITIES: ops.cast(as_probabilities(known[graph.output], backbone.output_kind), "float32")}
    means = [_mean_over_places(known[value]) for value in features]
    outputs.update(zip((FEATURES, EARLIER_FEATURES), means, strict=False))
    if pool:
        outputs[CLASS_MAPS] = _class_maps(backbone, known[pool.inputs[0]], known[pool.outputs[0]])
    if FAMILIAR in names:
        holder = holder_of(backbone)
        assert holder and holder.familiarity
        with keras.name_scope(FAMILIAR):  # By this name it is kept out of quantisation, which its sums cannot bear.
            outputs[FAMILIAR] = holder.familiarity.margin(ops, Evidence(outputs[PROBABILITIES], *means)) >= 0
    return {name: outputs[name] for name in names}


def _mean_over_places(features: Tensor) -> Tensor:
    features = ops.cast(features, "float32")
    return ops.mean(features, tuple(range(1, len(features.shape) - 1))) if len(features.shape) > 2 else features


def _class_maps(backbone: Backbone, features: Tensor, summary: Tensor) -> Tensor:
    """From what goes into the global pooling, and what comes out."""
    pool = backbone.pool_step
    assert pool
    if isinstance(pool.operation, layers.GlobalAvgPoolClassifier):
        features = ops.cast(pool.operation.class_maps(features), "float32")
        summary = ops.mean(features, (1, 2))
    is_last = pool.outputs[0] is backbone.graph.output
    maps = features if is_last else _head_at_each_position(backbone, features, summary)
    return ops.concatenate([-maps, maps], -1) / 2 if maps.shape[-1] == 1 else maps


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
