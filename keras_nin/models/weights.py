"""What a constructor's `weights` argument may be."""

from pathlib import Path
from typing import Any

import keras

from keras_nin.graph.inspection import read_keras_file
from keras_nin.models.building import build
from keras_nin.models.caffe import CaffeNetwork
from keras_nin.models.family import Family
from keras_nin.models.pretrained import Pretrained
from keras_nin_lite.checkpoints import find_checkpoint, list_weights
from keras_nin_lite.files import PathLike


def build_with(weights: PathLike | None, family: Family, **arguments: Any) -> keras.Model:
    """`build`, with the weights that `weights` names."""
    if weights is None:
        return build(family, **arguments)
    if Path(weights).suffix == ".h5" and Path(weights).is_file():  # It holds only numbers, and describes nothing.
        model = build(family, **arguments)
        model.load_weights(weights)
        return model
    return build(family, _find(weights, family), **arguments)


def _find(weights: PathLike, family: Family) -> Pretrained:
    label = f"weights={str(weights)!r}"
    if weights and (record := find_checkpoint(f"{family.name}:{weights}")):
        return Pretrained.of_checkpoint(family, record, label)
    path = Path(weights)
    if path.is_file() and path.suffix == ".keras":
        return Pretrained.of_model(family, read_keras_file(path), label)
    if path.is_file() and path.suffix == ".caffemodel":
        return Pretrained.of_model(family, CaffeNetwork.read(path).to_keras(family), label)
    names = [record.name for record in list_weights(family.name)]
    raise ValueError(
        f"{family.title} ships {f'the checkpoints {names}' if names else 'no checkpoint'}. `weights` may also be None, "
        f"or the path of a .keras, .weights.h5 or .caffemodel file. Received: {label}"
    )
