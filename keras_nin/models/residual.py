"""FastNIN's body for photographs: ResNet-18's stages (He et al. 2016), with an mlpconv for each 3x3 convolution."""

from collections.abc import Sequence

import keras

from keras_nin import layers
from keras_nin.layers.types import Tensor
from keras_nin.models import family
from keras_nin.models.options import Options

STEM_WIDTH = 64
# The widths of each stage's four mlpconvs: a narrow 3x3 convolution, then a 1x1.
PHOTO_STAGES = [(32, 64), (56, 128), (96, 256), (96, 512)]


def body(x: Tensor, stages: Sequence[Sequence[int]], options: Options) -> Tensor:
    """The maps have 1/32 of the input's side, and each position sees over 400 pixels."""
    x = family.mlpconv([STEM_WIDTH], 7, options, "stem", strides=2)(x)
    x = family.pool("max", "stem_pool")(x)
    for number, (widths, kernel_size) in enumerate(zip(stages, options.kernel_sizes, strict=True), 1):
        x = _block(x, widths, kernel_size, options, f"stage{number}a", halves=number > 1)
        x = _block(x, widths, kernel_size, options, f"stage{number}b", halves=False)
    return x


def _block(x: Tensor, widths: Sequence[int], kernel_size: int, options: Options, name: str, halves: bool) -> Tensor:
    shortcut = x
    if halves:
        shortcut = family.mlpconv(widths[-1:], 1, options, f"{name}_shortcut", strides=2, last_activation=False)(x)
        # "same" would pad one side only, and put the two branches a pixel apart.
        margins = ((kernel_size - 1) // 2, kernel_size // 2)
        x = keras.layers.ZeroPadding2D((margins, margins), data_format="channels_last", name=f"{name}_pad")(x)
        x = family.mlpconv(widths, kernel_size, options, f"{name}_first", strides=2, padding="valid")(x)
    else:
        x = family.mlpconv(widths, kernel_size, options, f"{name}_first")(x)
    x = family.mlpconv(widths, kernel_size, options, f"{name}_second", last_activation=False)(x)
    if options.stochastic_depth:
        x = layers.StochasticDepth(options.stochastic_depth, name=f"{name}_drop")(x)
    x = keras.layers.Add(name=f"{name}_sum")([x, shortcut])
    return keras.layers.Activation(options.activation, name=name)(x)
