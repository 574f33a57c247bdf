"""The `photos` network as a learner: it is trained to let linear maps of its features give what the teachers gave."""

import keras
import numpy as np
import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.transfer.dinov2 import WIDTH
from keras_nin.transfer.lessons import RESNET_WIDTH

# The weights in the loss of ResNet-18's maps, of its answers, of DINOv2's patch tokens and of DINOv2's class token.
MAP_WEIGHT = 0.3
ANSWER_WEIGHT = 0.1
PATCH_WEIGHT = 1.0
SUMMARY_WEIGHT = 1.0
SOFTENING = 2.0


class Pupil(keras.Model):
    """`network` ends in maps. `class_layer` is ResNet-18's (kernel, bias)."""

    def __init__(
        self, network: keras.Model, class_layer: list[np.ndarray], views: np.ndarray, targets: np.ndarray
    ) -> None:
        super().__init__(name="pupil", dtype="float32")
        self.network = network
        self.class_kernel = class_layer[0][0, 0]
        self.class_bias = class_layer[1]
        self.means = {name: keras.metrics.Mean(name=name) for name in ("loss", "maps", "answers", "patches", "summary")}

        # Both sides are standardised by constants, and the linear maps start as the best for the network as it is.
        features = _rows(np.concatenate([network(part.astype("float32")) for part in np.array_split(views, 16)]))
        wanted = _rows(targets)
        self.feature_mean = features.mean(0)
        self.feature_spread = features.std()
        self.target_mean = wanted.mean(0)
        # Halfway to unit variance, so that a few loud channels neither rule the loss nor count for nothing.
        self.target_spread = np.concatenate([np.sqrt(x * x.mean()) for x in _parts(wanted.std(0) + 1e-3)])
        x = (features - self.feature_mean) / self.feature_spread
        y = (wanted - self.target_mean) / self.target_spread
        self.kernel = self.add_weight((x.shape[1], y.shape[1]), "zeros", name="kernel")
        self.bias = self.add_weight(y.shape[1:], "zeros", name="bias")
        self.kernel.assign(np.linalg.solve(x.T @ x + 0.1 * len(x) * np.eye(x.shape[1]), x.T @ y))
        self.built = True

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.means.values())

    @property
    def head(self) -> list[keras.Variable]:
        return [self.kernel, self.bias]

    @tf.autograph.experimental.do_not_convert
    def train_step(self, data: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        views, targets = data
        maps, patches, summary = _parts((tf.cast(targets, tf.float32) - self.target_mean) / self.target_spread)
        variables = [*self.network.trainable_weights, *self.head]
        with tf.GradientTape() as tape:
            features = tf.cast(self.network(views, training=True), tf.float32)
            rows = tf.reshape((features - self.feature_mean) / self.feature_spread, (-1, features.shape[-1]))
            guess = tf.reshape(tf.matmul(rows, self.kernel.value) + self.bias, tf.shape(targets))
            own_maps, own_patches, own_summary = _parts(guess)
            losses = {
                "maps": _squared(own_maps - maps),
                "answers": self._answer_loss(own_maps, maps),
                # A pooling head sees only the mean, so that counts again.
                "patches": (_squared(own_patches - patches) + 2 * _squared(_pooled(own_patches - patches))) / 2,
                "summary": _squared(_pooled(own_summary - summary)),
            }
            weights = (MAP_WEIGHT, ANSWER_WEIGHT, PATCH_WEIGHT, SUMMARY_WEIGHT)
            losses["loss"] = sum(weight * loss for weight, loss in zip(weights, losses.values(), strict=True))
        self.optimizer.apply(tape.gradient(losses["loss"], variables), variables)
        for name, mean in self.means.items():
            mean.update_state(losses[name])
        return {name: mean.result() for name, mean in self.means.items()}

    def _answer_loss(self, own_maps: Tensor, maps: Tensor) -> Tensor:
        """The divergence of the softened answers."""
        kernel, bias = self._onto_classes()
        own, wanted = (tf.nn.log_softmax((_pooled(x) @ kernel + bias) / SOFTENING) for x in (own_maps, maps))
        return tf.reduce_mean(tf.reduce_sum(tf.exp(wanted) * (wanted - own), -1))

    def _onto_classes(self) -> tuple[np.ndarray, np.ndarray]:
        """The class layer for standardised maps."""
        kernel = self.target_spread[:RESNET_WIDTH, None] * self.class_kernel
        return kernel, self.target_mean[:RESNET_WIDTH] @ self.class_kernel + self.class_bias

    def own_class_layer(self) -> list[np.ndarray]:
        """The kernel and bias that give ResNet-18's logits from the network's own maps."""
        onto_classes, class_bias = self._onto_classes()
        kernel = self.kernel.numpy()[:, :RESNET_WIDTH] @ onto_classes / self.feature_spread
        bias = self.bias.numpy()[:RESNET_WIDTH] @ onto_classes + class_bias - self.feature_mean @ kernel
        return [kernel[None, None], bias]


def _rows(maps: np.ndarray) -> np.ndarray:
    return np.asarray(maps, "float32").reshape(-1, maps.shape[-1])


def _parts(targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return targets[..., :RESNET_WIDTH], targets[..., RESNET_WIDTH:-WIDTH], targets[..., -WIDTH:]


def _pooled(maps: Tensor) -> Tensor:
    return tf.reduce_mean(maps, (1, 2))


def _squared(values: Tensor) -> Tensor:
    return tf.reduce_mean(tf.square(values))
