"""What a model takes and gives."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass

from keras_nin_lite.checks import checked_names
from keras_nin_lite.engines import CLASS_MAPS, EARLIER_FEATURES, FAMILIAR, FEATURES, PROBABILITIES
from keras_nin_lite.pictures.frame import Frame

FORMAT = 2


@dataclass(frozen=True)
class ModelCard:
    """What a model takes and gives. It is the same whichever engine runs the model, and travels inside every export.

    Args:
        name: the model's name, for messages.
        frame: the size and colours that pictures are brought to.
        classes: how many probabilities it gives for a picture.
        class_names: their names, if it carries any.
        free_size: whether it takes arrays of any size as they are.
        has_maps: whether it also gives class maps.
        dataset: the TFDS dataset of the checkpoint whose classes it has.
        has_features: whether it also gives the mean features that its classes are told by, and earlier ones.
        has_familiar: whether it also says which pictures are like those that it learnt from.
        map_size: the height and width of the class maps in a LiteRT file, which gives them as flat rows.

    Example:
        >>> card = keras_nin_lite.open_predictor("nin:cifar10").card
        >>> card.frame.size, card.labels[3]
        ((32, 32), 'cat')
    """

    name: str
    frame: Frame
    classes: int
    class_names: list[str] | None = None
    free_size: bool = False
    has_maps: bool = False
    dataset: str | None = None
    has_features: bool = False
    has_familiar: bool = False
    map_size: list[int] | None = dataclasses.field(default=None, compare=False)

    @property
    def outputs(self) -> list[str]:
        """The names of all that it gives."""
        optional = {FAMILIAR: self.has_familiar, CLASS_MAPS: self.has_maps}
        optional.update(dict.fromkeys((FEATURES, EARLIER_FEATURES), self.has_features))
        return [PROBABILITIES, *(name for name, is_given in optional.items() if is_given)]

    @property
    def labels(self) -> list[str]:
        """The class names, or else the class numbers."""
        return self.class_names or [str(number) for number in range(self.classes)]

    def named(self, class_names: Sequence[str] | None) -> "ModelCard":
        """This card with other class names. `None` keeps its own."""
        if class_names is None:
            return self
        return dataclasses.replace(self, class_names=checked_names(class_names, self.classes))

    def sized_frame(self, otherwise: tuple[int, int] | None = None) -> Frame:
        """The frame, for work that needs one size. A model that has none is given `otherwise`."""
        size = self.frame.size or otherwise
        if not size:
            raise ValueError(f"{self.name} takes any input size. Fix one with `keras_nin.fold(model, input_shape)`.")
        return dataclasses.replace(self.frame, size=size)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> "ModelCard":
        fields = json.loads(text)
        if fields.pop("format") > FORMAT:
            raise ValueError("a newer keras_nin wrote it, so upgrade")
        frame = fields.pop("frame")
        frame["size"] = frame["size"] and tuple(frame["size"])
        return cls(frame=Frame(**frame), **fields)
