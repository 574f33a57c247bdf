"""The `photos` network as a learner. It is to give ResNet-18's own maps, and let a linear map give DINOv2's."""

import keras
import numpy as np
import tensorflow as tf

from keras_nin.layers.types import Tensor

# The sums that end the last two stages. Before their ReLU, they also say how far each unit is from firing.
MIMICKED = ("stage3b_sum", "stage4b_sum")
DINOV2_WEIGHT = 0.5
# The maps alone leave the top poor, because the few large values that decide the class are a small part of them.
CLASSES_WEIGHT = 0.3


def with_stage_sums(model: keras.Model) -> keras.Model:
    return keras.Model(model.input, [model.get_layer(name).output for name in MIMICKED])


class Pupil(keras.Model):
    """`views` and their `tokens` are a sample, by which the linear map starts as the best for the network as it is."""

    def __init__(self, network: keras.Model, resnet: keras.Model, views: np.ndarray, tokens: np.ndarray) -> None:
        super().__init__(name="pupil", dtype="float32")
        self.network = network
        self.own_sums = with_stage_sums(network)
        self.resnet_sums = with_stage_sums(resnet)
        self.top = tuple(resnet.layers[-1].get_weights())

        features = _rows(np.concatenate([network(part.astype("float32")) for part in np.array_split(views, 16)]))
        wanted = _rows(tokens)
        self.feature_mean = features.mean(0)
        self.feature_spread = features.std()
        self.token_mean = wanted.mean(0)
        # Halfway to unit variance, so that a few loud channels neither rule the loss nor count for nothing.
        self.token_spread = np.sqrt(wanted.std(0) * wanted.std(0).mean())
        x = (features - self.feature_mean) / self.feature_spread
        y = (wanted - self.token_mean) / self.token_spread
        self.kernel = self.add_weight((x.shape[1], y.shape[1]), "zeros", name="kernel")
        self.kernel.assign(np.linalg.solve(x.T @ x + 0.1 * len(x) * np.eye(x.shape[1]), x.T @ y))
        self.built = True

    @property
    def head(self) -> list[keras.Variable]:
        return [self.kernel]

    @tf.autograph.experimental.do_not_convert
    def train_step(self, data: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        views, tokens = data
        wanted_sums = [tf.cast(maps, tf.float32) for maps in self.resnet_sums(views)]
        wanted_tokens = (tf.cast(tokens, tf.float32) - self.token_mean) / self.token_spread
        variables = [*self.network.trainable_weights, *self.head]
        with tf.GradientTape() as tape:
            sums = [tf.cast(maps, tf.float32) for maps in self.own_sums(views, training=True)]
            features = (tf.nn.relu(sums[-1]) - self.feature_mean) / self.feature_spread
            guess = tf.reshape(tf.reshape(features, (-1, features.shape[-1])) @ self.kernel.value, tf.shape(tokens))
            losses = {
                "resnet": sum(map(_unexplained, sums, wanted_sums)),
                "classes": _divergence(self._logits(sums[-1]), self._logits(wanted_sums[-1])),
                # A pooling head sees only the mean, so that counts again.
                "dinov2": _unexplained(guess, wanted_tokens) + _unexplained(_pooled(guess), _pooled(wanted_tokens)),
            }
            losses["loss"] = losses["resnet"] + CLASSES_WEIGHT * losses["classes"] + DINOV2_WEIGHT * losses["dinov2"]
        self.optimizer.apply(tape.gradient(losses["loss"], variables), variables)
        return losses

    def _logits(self, sums: Tensor) -> Tensor:
        kernel, bias = self.top
        return tf.reduce_mean(tf.nn.relu(sums), (1, 2)) @ kernel[0, 0] + bias


def _rows(maps: np.ndarray) -> np.ndarray:
    return np.asarray(maps, "float32").reshape(-1, maps.shape[-1])


def _pooled(maps: Tensor) -> Tensor:
    return tf.reduce_mean(maps, (1, 2), keepdims=True)


def _divergence(found: Tensor, wanted: Tensor) -> Tensor:
    """Kullback-Leibler, between logits."""
    gaps = tf.nn.log_softmax(wanted) - tf.nn.log_softmax(found)
    return tf.reduce_mean(tf.reduce_sum(tf.nn.softmax(wanted) * gaps, -1))


def _unexplained(found: Tensor, wanted: Tensor) -> Tensor:
    """The squared error, as a share of the variance."""
    variance = tf.reduce_mean(tf.square(wanted - tf.reduce_mean(wanted, (0, 1, 2))))
    return tf.reduce_mean(tf.square(found - wanted)) / (variance + 1e-6)
