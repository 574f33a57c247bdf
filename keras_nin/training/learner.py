"""The model that is trained: a network, its loss and its figures."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_nin.graph.backbone import Backbone, OutputKind
from keras_nin.graph.outputs import as_probabilities
from keras_nin.layers.types import Tensor
from keras_nin.training.distillation import HINT_WEIGHT, TEACHER_SHARE, answer_loss, hint_loss, with_hints
from keras_nin.training.optimizers import l2_decay
from keras_nin.training.recipe import Recipe


class Learner(keras.Model):
    """Reports `loss` as the plain cross-entropy, whatever it minimises, so that recipes can be compared."""

    def __init__(
        self,
        network: keras.Model,
        kind: OutputKind,
        recipe: Recipe,
        teacher: keras.Model,
        finished: Callable[[], keras.Model],
    ) -> None:
        super().__init__(name="learner", dtype="float32")
        self.network = network
        self.finished = finished
        self.kind = kind
        self.teacher = teacher
        self.student: keras.Model = teacher and with_hints(network, kind)
        self.smoothing = recipe.label_smoothing
        self.l2 = l2_decay(recipe)
        # Muon's steps ignore a gradient's scale, so it is given the head's rate directly.
        self.head_rate = 1.0 if recipe.optimizer == "muon" else recipe.head_rate
        self.built = True

    @property
    def head(self) -> list[keras.Variable]:
        return Backbone(self.network).class_weights

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        probabilities = as_probabilities(self.network(images, training=training), self.kind)
        return _log(probabilities)

    @tf.autograph.experimental.do_not_convert  # A strategy would rewrite all of Keras, which takes a minute.
    def train_step(self, data: tuple[Tensor, Tensor, Tensor]) -> dict[str, Tensor]:
        # Under mixup, each image has a second label and weight.
        images = data[0]
        (labels, weights) = (tf.reshape(part, (tf.shape(part)[0], -1)) for part in data[1:])
        variables = self.network.trainable_weights
        lesson = self.teacher(images) if self.teacher else {}
        with tf.GradientTape() as tape:
            attempt = self.student(images, training=True) if lesson else {}
            log_p = _log(attempt["probabilities"]) if lesson else self(images, training=True)
            classes = log_p.shape[-1]
            targets = tf.one_hot(labels, classes) * (1 - self.smoothing) + self.smoothing / classes
            losses = -tf.reduce_sum(targets * log_p[:, None], -1)
            if lesson:
                taught = answer_loss(log_p, _log(lesson["probabilities"]))
                hinted = sum(map(hint_loss, attempt["hints"], lesson["hints"]))
                losses = (1 - TEACHER_SHARE) * losses + TEACHER_SHARE * taught[:, None] + HINT_WEIGHT * hinted
            loss = tf.reduce_mean(tf.reduce_sum(losses * weights, -1)) + sum(self.network.losses)
            if self.l2:
                loss += self.l2 * sum(tf.nn.l2_loss(v.value) for v in variables if v.name == "kernel")
            # The replicas' gradients are summed.
            loss = self.optimizer.scale_loss(loss / tf.distribute.get_replica_context().num_replicas_in_sync)
        gradients = tape.gradient(loss, variables)
        if self.head_rate != 1:
            head = set(map(id, self.head))
            gradients = [g * self.head_rate if id(v) in head else g for g, v in zip(gradients, variables, strict=True)]
        self.optimizer.apply(gradients, variables)
        is_right = tf.argmax(log_p, -1) == tf.cast(labels[:, 0], tf.int64)  # A GPU hands int32 back to its host.
        return {
            "accuracy": tf.reduce_mean(tf.cast(is_right, tf.float32)),
            "loss": -tf.reduce_mean(tf.gather(log_p, labels[:, 0], batch_dims=1)),
        }

    def save(self, filepath: str, **options: object) -> None:
        """What `ModelCheckpoint` calls. It gets the model that the run would give if it ended now."""
        self.finished().save(filepath, **options)


def _log(probabilities: Tensor) -> Tensor:
    return tf.math.log(tf.cast(probabilities, tf.float32) + 1e-30)
